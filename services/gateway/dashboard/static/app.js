// The page's frame: the header, the warnings, and whichever view the address names.

import { address, restorePlace, settlePlace } from "./address.js";
import { classReport } from "./class/report.js";
import { classView } from "./class/view.js";
import { itemsView } from "./items.js";
import { ownView } from "./learner/own.js";
import { learnerReport } from "./learner/report.js";
import { learnerView } from "./learner/view.js";
import { followPulse, service, sources } from "./live.js";
import { announce, notice } from "./notices.js";
import { sendView } from "./send.js";
import { askOtherTabs, session, signOut } from "./session.js";
import { linkRefused, signInForm } from "./sign_in.js";
import { systemView } from "./system.js";
import { computed, createApp, h, nextTick, watch, watchEffect } from "./view.js";
import { clockTime } from "./words.js";

/** Each view by its name in the address: its title, the tab that it is under, and its component. */
const VIEWS = {
  class: { title: "Class", tab: "class", component: classView },
  "class-report": { title: "Class report", tab: "class", component: classReport },
  learner: { title: "Learner", tab: "class", component: learnerView },
  "learner-report": { title: "Learner report", tab: "class", component: learnerReport },
  own: { title: "Your progress", tab: "class", component: ownView },
  items: { title: "Items", tab: "items", component: itemsView },
  system: { title: "System", tab: "system", component: systemView },
  send: { title: "Send", tab: "send", component: sendView },
};

/** A learner's key opens their own page alone, and a link to a class opens no other tab. */
const name = computed(() => {
  if (service.pulse?.learner) return "own";
  const isKnown = Object.hasOwn(VIEWS, address.view);
  return isKnown && (!session.isLink || VIEWS[address.view].tab === "class")
    ? address.view
    : "class";
});
const problems = () => [...sources].map((source) => source.problem).filter(Boolean);
const refusal = computed(() => problems().find((problem) => problem.isRefusal));
const trouble = computed(
  () => service.trouble ?? problems().find((problem) => !problem.isRefusal)?.message,
);

function header() {
  const { pulse } = service;
  const tabs = ["class", "items", "system", ...(pulse?.may_send ? ["send"] : [])];
  const tab = (each) => {
    const current = each === VIEWS[name.value].tab ? "page" : null;
    return h("a", { href: `#${each}`, "aria-current": current }, VIEWS[each].title);
  };
  const state = trouble.value ? "Not live" : pulse && `Live · bank ${pulse.bank_version}`;
  return h(
    "header",
    h("span.brand", "ctm-stream"),
    session.key && [
      !pulse?.learner && h("nav", { "aria-label": "Views" }, tabs.map(tab)),
      h("span.live", { class: { lost: trouble.value } }, state),
      h("button.bare", { onClick: () => signOut() }, "Sign out"),
    ],
  );
}

/** It stays at the top of the window, however far the page is scrolled. */
const staleWarning = () =>
  h(
    "div.stale-warning",
    { id: "stale", role: "alert" },
    service.trouble && service.heard
      ? `${trouble.value} What you see is from ${clockTime(service.heard)} and may be out of date.`
      : `${trouble.value} What you see may be out of date.`,
    " Trying again…",
  );

function refused() {
  const { status, message } = refusal.value;
  const isOthers = status === 403 && VIEWS[name.value].tab === "class";
  return h(
    "section.card.refusal",
    h("h1", "This cannot be shown"),
    h(
      "p",
      { role: "alert" },
      isOthers ? "It is not in any class that you have access to." : message,
    ),
    h("a", { href: "#class" }, "Back to your class"),
  );
}

function content() {
  if (!session.key) return !session.asking && (session.isLink ? linkRefused() : signInForm());
  if (!service.pulse) return h("p.quiet", "Loading…");
  const shown = h(VIEWS[name.value].component, { key: address.visit });
  return [refusal.value && refused(), h("div", { id: `${name.value}-view` }, shown)];
}

function setup() {
  watchEffect(() => {
    document.title = `${session.key ? VIEWS[name.value].title : "Sign in"} · ctm-stream`;
  });
  watch(
    () => service.pulse?.bank_version,
    (version, before) => {
      if (version && before != null && name.value !== "own")
        announce("The questions' difficulty was estimated afresh, so figures may move a little.");
    },
  );
  const arrive = () => {
    scrollTo(0, 0);
    document.getElementById("view").focus({ preventScroll: true });
    restorePlace();
  };
  watch(() => address.visit, arrive, { flush: "post" });
  watch(
    () => [...sources].filter((source) => source.pending).length,
    async (waiting) => {
      await nextTick();
      restorePlace();
      if (!waiting && [...sources].every((source) => source.data !== undefined)) settlePlace();
    },
    { flush: "post" },
  );
  return () => [
    !session.isLink && header(),
    session.key && trouble.value && staleWarning(),
    h("main", { id: "view", tabindex: -1 }, content()),
    h("div", { id: "notice", role: "status" }, notice.value && h("p", notice.value)),
  ];
}

askOtherTabs();
followPulse();
const app = createApp({ setup });
app.config.errorHandler = (error) => reportError(error);
app.mount("#page");
