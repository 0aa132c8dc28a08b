// What is shown while no key is signed in.

import { session, signIn } from "./session.js";
import { h } from "./view.js";

/** With no `reason`, the address never had a token: it was copied from a page. */
export const linkRefused = () =>
  h(
    "section.card.refusal",
    h("h1", session.reason ? "This link has expired" : "This address alone opens nothing"),
    h("p", "Open the page from your course or app."),
  );

export function signInForm() {
  const onSubmit = (event) => {
    event.preventDefault();
    signIn(event.target.elements.key.value.trim());
  };
  return h(
    "form.card.sign-in",
    { onSubmit },
    h("h1", "Sign in"),
    h("p", "Paste the key that you were given. Whoever runs this service can make you one."),
    h(
      "label",
      h("span", "API key"),
      h("input", { id: "key", type: "password", required: true, autocomplete: "current-password" }),
    ),
    session.reason && h("p.problem", { role: "alert" }, session.reason),
    h("button.primary", "Sign in"),
    h(
      "p.quiet",
      "If you run it yourself: it printed a key at its first start, unless CTM_API_KEY was set.",
    ),
  );
}
