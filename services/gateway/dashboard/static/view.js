// What views are written with: Vue's components and reactive state, and `h` to describe the page.
//
// A view is a component whose `setup` returns a function that describes its page. Vue changes the
// live page to match, so focus, scrolling and typing survive each update. There are no templates,
// which would need `eval`. Text only ever becomes text nodes.

const { Vue } = window;

export const { computed, createApp, nextTick, reactive, ref } = Vue;
export const {
  onBeforeUpdate,
  onMounted,
  onUnmounted,
  onUpdated,
  shallowReactive,
  watch,
  watchEffect,
} = Vue;

/**
 * `h(tag, [attributes], ...children)`. The tag may carry classes, as in "p.quiet". Children may be
 * nested in arrays, and null, false and "" are left out. Give rows that can move a `key`.
 * For a component, the attributes are its props.
 */
export function h(tag, ...children) {
  const isSettings = children[0]?.constructor === Object && !Vue.isVNode(children[0]);
  const settings = isSettings ? children.shift() : {};
  if (typeof tag !== "string") return Vue.h(tag, settings);
  const [name, ...classes] = tag.split(".");
  const all = classes.length ? { ...settings, class: [classes, settings.class] } : settings;
  return Vue.h(
    name,
    all,
    children.length === 1 && isText(children[0]) ? children[0] : kept(children),
  );
}

const isText = (child) => typeof child === "string" || typeof child === "number";

/** An absent child keeps its place, so that its neighbours keep their elements when it appears. */
const kept = (children) => children.map((child) => (child === "" ? null : child));
