// The System view: whether answers are getting through and, if not, why.

import { get, send } from "./api.js";
import { axis, BLUE, chart, localTime, ORANGE } from "./charts.js";
import { live, service } from "./live.js";
import { attempt } from "./notices.js";
import { computed, h } from "./view.js";
import { card, loading, table, tiles } from "./widgets.js";
import { ago, count, now, number } from "./words.js";

const LETTERS_SHOWN = 20;
const LONGEST_BODY = 200;
/** Refusals are listed for a day, but are news only for this long. */
const NEWS_SECONDS = 3600;
const OUTCOMES = {
  published: "went live",
  rejected: "the live bank was kept",
  overtaken: "another bank went live first",
  failed: "it failed",
};

const rate = (from, to) =>
  to.time > from.time ? Math.max(0, to.handled - from.handled) / (to.time - from.time) : 0;

/** All that is wrong, the worst first, as { tone, title, reason }. */
function findings({ problem, refusals, installation }, letters) {
  if (service.trouble) {
    const reason = `${service.trouble} It may be stopped or frozen, or this device may be offline. Nothing below is up to date.`;
    return [{ tone: "bad", title: "No word from the service", reason }];
  }
  const refused = refusals.filter(({ last }) => now() - last < NEWS_SECONDS);
  const warning = (title, reason) => ({ tone: "warning", title, reason });
  return [
    problem,
    refused.length > 0 &&
      warning(
        "Some of what is sent is turned away",
        `The latest was ${ago(refused[0].last)}. It did not count. The reasons are below.`,
      ),
    letters?.total > 0 &&
      warning(
        `${count(letters.total, "message")} could not be used`,
        "See Dead letters, below, for the reasons.",
      ),
    installation?.calibration?.outcome === "failed" &&
      warning("The last calibration failed", "Answers are still scored, with the live bank."),
  ].filter(Boolean);
}

const WELL = { tone: "good", title: "Running", reason: "Answers are being taken and scored." };

const verdict = (found) =>
  h(
    "div.states",
    { role: "status" },
    (found.length ? found : [WELL]).map(({ tone, title, reason }) =>
      h("div.state", { key: title, class: `is-${tone}` }, h("strong", title), h("p", withCode(reason))),
    ),
  );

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
      xaxis: axis("", { showgrid: false, type: "date", tickformat: "%H:%M:%S", nticks: 4 }),
      yaxis: axis("", { range: [0, Math.max(5, most * 1.1)] }),
    },
  });
  return card(
    label,
    chart(`${label}: at most ${number(Math.round(most))} of late`, figure, ".short"),
  );
}

function trafficTiles({ history, is_current: isCurrent }) {
  const last = isCurrent && !service.trouble && history.at(-1);
  const speed = last && rate(history.at(-4) ?? history[0], last);
  return [
    ["Scored", last ? number(+speed.toFixed(speed < 10 ? 1 : 0)) : "Unknown", "messages a second"],
    [
      "Waiting",
      last ? number(last.lag) : "Unknown",
      last && `to be scored${last.outbox ? `; ${number(last.outbox)} to be published` : ""}`,
    ],
  ];
}

function trafficCharts({ history }) {
  const later = history.slice(1);
  const [rates, lags] = [later.map((x, at) => rate(history[at], x)), history.map((x) => x.lag)];
  return h(
    "div.cards.two",
    overTime("Messages a second", later, rates, BLUE),
    overTime("Messages waiting", history, lags, ORANGE),
  );
}

const bankTiles = ({ bank, calibration: fit }) => [
  [
    "Live bank",
    bank.version || "None yet",
    bank.version > 0 &&
      `${count(bank.items, "item")}, ${ago(bank.since)}${bank.pinned ? ", pinned" : ""}`,
  ],
  ["Last calibration", fit ? ago(fit.time) : "None yet", OUTCOMES[fit?.outcome]],
];

/** The service marks a field's name with backticks. */
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

function refusalTable(refusals) {
  if (!refusals.length) return h("p.quiet", "Nothing in the last 24 hours.");
  const row = (each) => [
    ago(each.last),
    each.count > 1 ? count(each.count, "time") : "once",
    h("code", each.route),
    withCode(each.reason),
  ];
  return table("Turned away", ["Latest", "How often", "Sent to", "Reason"], refusals.map(row));
}

/** Of a rejected xAPI or Caliper entry, only the fields that were understood are kept. */
function letterBody({ body, partition }) {
  if (partition >= 0)
    return h("code", body.slice(0, LONGEST_BODY), body.length > LONGEST_BODY && "…");
  const known = Object.entries(JSON.parse(body));
  if (!known.length)
    return "No learner or item could be read. The rest may name people, so it is not kept.";
  return known.map(([field, value]) =>
    h("div", `${field} `, h("code", value.slice(0, LONGEST_BODY))),
  );
}

function letterTable(source) {
  const letters = source.data;
  if (!service.pulse?.is_admin)
    return h("p.quiet", "They hold learners' data, so only an admin key may see them.");
  if (!letters) return h("p.quiet", "They cannot be read yet.");
  if (!letters.total)
    return h(
      "p.quiet",
      "None. A message that cannot be used is kept here for a week, with the reason.",
    );
  const discard = (id) => () =>
    attempt(async () => {
      await send("DELETE", "v1/dead-letters", { id });
      await source.reload();
    });
  const row = (letter) => [
    ago(letter.received),
    h("button.link", { key: letter.id, onClick: discard(letter.id) }, "Discard"),
    withCode(letter.reason),
    letterBody(letter),
  ];
  const shown = letters.dead_letters;
  return [
    h("p.quiet", "Messages that were taken and could not be used. Their senders were not told."),
    table("Dead letters", ["Received", "Action", "Reason", "Message"], shown.map(row)),
    letters.total > shown.length &&
      h("p.quiet", `The latest ${shown.length} of ${number(letters.total)}.`),
  ];
}

function calibrations({ banks, calibration: fit }) {
  const row = (each) => [
    [`Bank ${each.version} `, each.live && h("span.chip.good", "live")],
    ago(each.time),
    count(each.items, "item"),
    each.reason,
  ];
  return [
    fit &&
      h(
        "p",
        `The last fit, to ${count(fit.responses, "response")}, took ${fit.seconds.toFixed(1)} s: ${OUTCOMES[fit.outcome]}. ${fit.reason}`,
      ),
    table("Banks", ["Version", "Went live", "Size", "Why"], banks.map(row)),
  ];
}

const servers = ({ is_cluster: isCluster, partitions }) =>
  isCluster ? `Kafka and Redis, ${count(partitions, "partition")}` : "One process, on SQLite";

export const systemView = {
  setup() {
    const state = live(() => get("dashboard/api/system"), { restless: true });
    const mayList = computed(() => service.pulse?.is_admin);
    const lastRefusal = computed(() => state.data?.refusals[0]?.last);
    const letters = live(() => {
      void lastRefusal.value; // A rejected statement leaves a letter, which the pulse does not show.
      return mayList.value && get("v1/dead-letters", { limit: LETTERS_SHOWN });
    });

    return () => {
      const found = state.data;
      if (!found)
        return service.trouble ? [h("h1", "System"), verdict(findings({}))] : loading(state);
      // A tenant gets no figures of the installation.
      const { installation: whole } = found;
      return [
        h("div.toolbar", h("h1", "System"), whole && h("span.quiet", servers(whole))),
        verdict(findings(found, letters.data)),
        whole && tiles(...trafficTiles(whole), ...bankTiles(whole)),
        card("Turned away", refusalTable(found.refusals)),
        card("Dead letters", letterTable(letters)),
        whole && [trafficCharts(whole), card("Calibration", calibrations(whole))],
      ];
    };
  },
};
