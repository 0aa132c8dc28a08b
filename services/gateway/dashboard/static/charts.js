// Charts, by Plotly. It loads after the page is usable, and draws only what is in sight.

import { h } from "./dom.js";

export const BLUE = "#1f5f99";
export const ORANGE = "#b8500a";
export const GREY = "#5b6675";
export const PALE = "rgba(31, 95, 153, 0.16)";

const AXIS = {
  gridcolor: "#e8ecf1",
  zeroline: false,
  ticklabelstandoff: 4,
  fixedrange: true,
  automargin: true,
};
export const axis = (title, more) => ({ ...AXIS, title: { text: title, standoff: 6 }, ...more });

/** Plotly reads some HTML in its labels. */
export const escaped = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** Plotly shows dates as they are written, with no time zone. */
export function localTime(seconds) {
  const shift = new Date(seconds * 1000).getTimezoneOffset() * 60;
  return new Date((seconds - shift) * 1000).toISOString().slice(0, -1);
}

/** `figure` returns { data, layout }. `label` says the same for those who cannot see it. */
export const chart = (label, figure, classes = "") =>
  h(`div.chart${classes}`, { role: "img", "aria-label": label, figure });

let loading;
const plotly = () =>
  (loading ??= new Promise((resolve) => {
    const script = h("script", {
      src: "dashboard/plotly.js",
      onload: () => resolve(window.Plotly),
    });
    // In an outage: the page says so already, and the next drawing tries again.
    script.onerror = () => {
      loading = null;
      resolve(null);
    };
    document.head.append(script);
  }));

async function draw(element) {
  const Plotly = await plotly();
  await new Promise((resolve) => setTimeout(resolve));
  if (!Plotly || !element.isConnected) return;
  const { data, layout } = element.figure();
  const size = { width: element.clientWidth, height: element.clientHeight };
  const drawn = JSON.stringify([data, layout, size]);
  if (drawn === element.drawn) return;
  element.drawn = drawn;
  const common = {
    font: { family: "system-ui, sans-serif", size: 12, color: GREY },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    dragmode: false,
    hovermode: "closest",
  };
  const plot = element.firstChild ?? element.appendChild(h("div"));
  await Plotly.react(plot, data, { ...common, ...size, ...layout }, { displayModeBar: false });
}

const known = new Set();
const inSight = new IntersectionObserver(
  (entries) =>
    entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => draw(target)),
  { rootMargin: "200px" },
);

export function drawCharts() {
  inSight.disconnect();
  for (const element of document.querySelectorAll(".chart")) known.add(element);
  for (const element of known) {
    if (element.isConnected) inSight.observe(element);
    else if (known.delete(element) && element.firstChild) window.Plotly.purge(element.firstChild);
  }
}

addEventListener("resize", drawCharts);
