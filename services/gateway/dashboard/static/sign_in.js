// What is shown while no key is signed in.

import { session, signIn } from "./session.js";
import { h } from "./view.js";

export const linkExpired = () =>
  h(
    "section.card.refusal",
    h("h1", "This link has expired"),
    h("p", "Open it again from your course or app."),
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
