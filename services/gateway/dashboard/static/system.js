// The System view: throughput, lag, banks, the last calibration, and dead letters.

import { get } from "./api.js";
import { axis, BLUE, chart, localTime, ORANGE } from "./charts.js";
import { card, h, table, tiles } from "./dom.js";
import { ago, count, number } from "./words.js";

const rate = (from, to) =>
  to.time > from.time ? Math.max(0, to.handled - from.handled) / (to.time - from.time) : 0;

function overTime(label, samples, values, color) {
  const most = Math.max(0, ...values);
  const figure = () => ({
    data: [
      {
        x: samples.map(({ time }) => localTime(time)),
        y: values.map(Math.round),
        mode: "lines",
        fill: "tozeroy",
        fillcolor: `${color}22`,
        line: { color, width: 2 },
        hoverinfo: "y",
      },
    ],
    layout: {
      hovermode: "x",
      xaxis: axis("", { showgrid: false, type: "date", tickformat: "%H:%M:%S", nticks: 5 }),
      yaxis: axis("", { range: [0, Math.max(5, most * 1.1)] }),
    },
  });
  return card(
    label,
    chart(`${label}: at most ${number(Math.round(most))} of late`, figure, ".short"),
  );
}

function deadLetters(letters, isAdmin) {
  if (!isAdmin) return h("p.quiet", "They hold learners' data, so only an admin key may see them.");
  if (!letters) return h("p.quiet", "Loading…");
  if (!letters.total)
    return h(
      "p.quiet",
      "None. A message that cannot be used is kept here for a week, with the reason.",
    );
  const row = (letter) => [
    ago(letter.received),
    letter.reason,
    h("code", letter.body.slice(0, 200), letter.body.length > 200 && "…"),
  ];
  return [
    table("Dead letters", ["Received", "Reason", "Message"], letters.dead_letters.map(row)),
    h("p.quiet", `The latest ${letters.dead_letters.length} of ${number(letters.total)}.`),
  ];
}

export function systemView(_, page) {
  let found, letters;

  async function load() {
    found = await get("dashboard/api/system");
  }

  /** Listing them reads their whole topic, so it waits until the topic has changed. */
  async function loadLetters() {
    const seen = found.history.at(-1)?.dead_letters;
    if (page.pulse.is_admin && found.ready && (!letters || letters.seen !== seen)) {
      letters = { ...(await get("v1/dead-letters", { limit: 20 })), seen };
    }
  }

  function render() {
    if (!found) return null;
    const { history, bank, calibration: fit } = found;
    const [last, later] = [found.ready ? history.at(-1) : null, history.slice(1)];
    const speed = last && rate(history.at(-4) ?? history[0], last);
    const stalled =
      last &&
      history.length > 5 &&
      history.slice(-6).every(({ lag, handled }) => lag && handled === last.handled);
    const [tone, state] = !found.ready
      ? ["bad", "! The log or the store cannot be used"]
      : stalled
        ? ["bad", "! Nothing is being scored"]
        : ["good", "✓ Running"];
    const banks = found.banks.map((each) => [
      [`Bank ${each.version} `, each.live && h("span.chip.good", "live")],
      ago(each.time),
      count(each.items, "item"),
      each.reason,
    ]);
    return [
      h(
        "div.toolbar",
        h("h1", "System"),
        h(
          "span.quiet",
          found.backend === "cluster"
            ? `Kafka and Redis, ${count(found.partitions, "partition")}`
            : "One process, on SQLite",
        ),
        h(`span.chip.${tone}`, state),
      ),
      tiles(
        [
          "Throughput",
          last ? number(+speed.toFixed(speed < 10 ? 1 : 0)) : "Unknown",
          "messages a second",
        ],
        [
          "Lag",
          last ? number(last.lag) : "Unknown",
          last && `to score; ${number(last.outbox)} to publish`,
        ],
        [
          "Live bank",
          bank.bank_version,
          `${count(bank.items, "item")}, ${ago(found.live_since)}${bank.pinned ? ", pinned" : ""}`,
        ],
        ["Last calibration", fit ? ago(fit.time) : "None yet", fit?.outcome],
      ),
      h(
        "div.cards.two",
        overTime(
          "Messages a second",
          later,
          later.map((each, at) => rate(history[at], each)),
          BLUE,
        ),
        overTime(
          "Messages waiting",
          history,
          history.map(({ lag }) => lag),
          ORANGE,
        ),
      ),
      card("Dead letters", deadLetters(letters, page.pulse.is_admin)),
      card(
        "Calibration",
        fit &&
          h(
            "p",
            `The last fit, to ${count(fit.responses, "response")}, took ${fit.seconds.toFixed(1)} s (${fit.outcome}). ${fit.reason}`,
          ),
        table("Banks", ["Version", "Went live", "Size", "Why"], banks),
      ),
    ];
  }

  return { title: "System", sources: [load, loadLetters], restless: true, render };
}
