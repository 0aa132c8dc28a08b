// Charts, by Plotly. It loads after the page is usable, and draws only what is in sight.

import { h, onMounted, onUnmounted, onUpdated, ref } from "./view.js";

export const BLUE = "#1f5f99";
export const ORANGE = "#b8500a";
export const GREY = "#5b6675";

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

let loading;
const plotly = () =>
  (loading ??= new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: "dashboard/plotly.js" });
    script.onload = () => resolve(window.Plotly);
    // In an outage: the page says so already, and the next drawing tries again.
    script.onerror = () => {
      loading = null;
      resolve(null);
    };
    document.head.append(script);
  }));

const COMMON = {
  font: { family: "system-ui, sans-serif", size: 12, color: GREY },
  margin: { l: 8, r: 8, t: 8, b: 8 },
  paper_bgcolor: "rgba(0,0,0,0)",
  plot_bgcolor: "rgba(0,0,0,0)",
  showlegend: false,
  dragmode: false,
  hovermode: "closest",
};

const Chart = {
  props: ["figure"],
  setup(props) {
    const frame = ref();
    let inSight, drawn, plot;

    async function draw() {
      const Plotly = inSight && (await plotly());
      await new Promise((resolve) => setTimeout(resolve));
      if (!Plotly || !frame.value) return;
      const { data, layout } = props.figure();
      const size = { width: frame.value.clientWidth, height: frame.value.clientHeight };
      const wanted = JSON.stringify([data, layout, size]);
      if (wanted === drawn || !size.width) return;
      [drawn, plot] = [wanted, frame.value.firstElementChild];
      await Plotly.react(plot, data, { ...COMMON, ...size, ...layout }, { displayModeBar: false });
    }

    const see = (entries) => draw((inSight = entries.at(-1).isIntersecting));
    const observers = [
      new IntersectionObserver(see, { rootMargin: "200px" }),
      new ResizeObserver(draw),
    ];
    onMounted(() => observers.forEach((observer) => observer.observe(frame.value)));
    onUpdated(draw);
    onUnmounted(() => {
      observers.forEach((observer) => observer.disconnect());
      if (plot) window.Plotly.purge(plot);
    });
    return () => h("div.chart", { ref: frame, role: "img" }, h("div"));
  },
};

/** `figure` returns { data, layout }. `label` says the same for those who cannot see it. */
export const chart = (label, figure, classes = "") =>
  h(Chart, { figure, "aria-label": label, class: classes.replaceAll(".", " ") });
