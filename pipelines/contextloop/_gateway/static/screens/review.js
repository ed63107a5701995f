// The dialog in which an admin approves, pins or retires a piece of advice, and says why.

import { Refusal, post } from "../core/api.js";
import { html, useLayoutEffect, useRef, useState } from "../core/html.js";
import { reloadAll } from "../core/query.js";

const WHO = "contextloop.who";

/** By the state that each leads to. */
export const DECISIONS = {
  approved: {
    verb: "Approve",
    effect: "Agents are told it, even if it is a risk or the scope shows approved advice only.",
  },
  pinned: { verb: "Pin", effect: "Agents are told it before other advice that fits." },
  retired: { verb: "Retire", effect: "Agents are no longer told it, however often runs do it again." },
  cleared: { verb: "Take back", effect: "It is treated as if nobody had decided about it." },
};

export function Review({ row, state, onClose }) {
  const [dialog, [progress, setProgress]] = [useRef(), useState({})];
  useLayoutEffect(() => dialog.current.showModal(), []);
  const { verb, effect } = DECISIONS[state];

  const submit = async (event) => {
    event.preventDefault();
    if (progress.sending) return;
    const { who, why } = Object.fromEntries(new FormData(event.target));
    sessionStorage.setItem(WHO, who);
    setProgress({ sending: true });
    try {
      await post("v1/advice?wait=true", { id: row.id, scope: row.scope, state, who, why });
      reloadAll();
      dialog.current?.close();
    } catch (error) {
      setProgress({
        error: error instanceof Refusal ? error.message : `It may or may not be stored. ${error.message}`,
      });
    }
  };

  const who = sessionStorage.getItem(WHO) ?? "";
  return html`
    <dialog class="card" ref=${dialog} aria-labelledby="review" onClose=${onClose}>
      <form class="form" onSubmit=${submit}>
        <h2 id="review">${verb} this ${row.kind}</h2>
        <blockquote>${row.advice}</blockquote>
        <p class="faint">${effect}</p>
        <label>Why<input name="why" required maxlength="300" autocomplete="off" /></label>
        <label>Your name<input name="who" required maxlength="100" autocomplete="name" defaultValue=${who} /></label>
        ${progress.error && html`<p class="bad" role="alert">${progress.error}</p>`}
        <div class="buttons end">
          <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
          <button class="primary">${progress.sending ? "Storing…" : verb}</button>
        </div>
      </form>
    </dialog>`;
}
