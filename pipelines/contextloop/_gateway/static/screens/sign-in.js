// What a gateway with tokens shows first.

import { session, signIn } from "../core/api.js";
import { html, useLayoutEffect, useRef } from "../core/html.js";
import { useTitle } from "../parts/basics.js";
import { brand } from "../parts/frame.js";

// A header can hold nothing else.
const TOKEN = "\\s*[!-~]+\\s*";

export function SignInScreen() {
  const input = useRef();
  useTitle("Sign in");
  useLayoutEffect(() => input.current.focus(), []);
  const submit = (event) => {
    event.preventDefault();
    signIn(input.current.value.trim());
  };
  return html`
    <header class="bar alone">${brand}</header>
    <main>
      <form class="card form sign-in" onSubmit=${submit}>
        <h1>This gateway needs a token</h1>
        <p class="faint">
          A read token is enough, but for learned advice. It is kept until you sign out or close this tab.
        </p>
        <label>Token<input ref=${input} type="password" autocomplete="off" required pattern=${TOKEN} /></label>
        ${session.refused && html`<p class="bad" role="alert">That token was refused.</p>`}
        <button class="primary">Continue</button>
      </form>
    </main>`;
}
