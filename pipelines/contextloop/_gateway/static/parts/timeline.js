// What a subject was told and what it did, in order of time, as `contextloop why` prints it.

import { clock, dated, day } from "../core/format.js";
import { html, useState } from "../core/html.js";
import { badge, subjectLink } from "./basics.js";

const LINE_TONES = { OPEN: "bad", FAILED: "bad", DOWN: "bad", BLOCKED: "warn", STALE: "warn", DEGRADED: "warn" };
const OUTCOME_TONES = { ok: "good", failed: "bad", blocked: "warn" };

export function contextText(text) {
  const line = (each) => {
    const word = each.match(/^[A-Z]{3,}\b/)?.[0] ?? "";
    return html`<div><b class=${LINE_TONES[word] ?? "accent"}>${word}</b>${each.slice(word.length)}</div>`;
  };
  return html`<pre class="context">${text.split("\n").map(line)}</pre>`;
}

/** `Date` keeps only milliseconds, and a receipt can share one with the call that it led to. */
const microseconds = (time) => Date.parse(`${time.slice(0, 19)}Z`) * 1000 + Number(time.slice(20, -1).padEnd(6, "0"));

export const inOrder = (moments) => moments.toSorted((a, b) => microseconds(a.time) - microseconds(b.time));

const stamp = (time) => html`<time class="end" datetime=${time} title=${dated(time)}>${clock(time)}</time>`;

function Told({ moment: { time, name: status, text }, isSame, isLatest }) {
  const [open, setOpen] = useState(isLatest);
  return html`
    <details open=${open} onToggle=${(event) => setOpen(event.target.open)}>
      <summary class="name">
        <span class="accent">Was told${text ? isSame && " the same" : " nothing"}</span>
        ${status !== "fresh" && badge(status, "warn")}${stamp(time)}
      </summary>
      ${contextText(text || "(nothing)")}
    </details>`;
}

function happened({ time, kind, name, text, outcome, detail, origin }) {
  return html`
    <div class="name">
      <span class=${kind === "event" ? undefined : "mono strong"}>${name}</span>
      ${outcome !== "ok" && badge(outcome, OUTCOME_TONES[outcome])}
      ${origin && html`<small>in ${subjectLink(origin)}</small>`}${stamp(time)}
    </div>
    ${text && html`<code>${text}</code>`}
    ${detail && html`<code class=${outcome === "ok" ? "faint" : "error"}>${detail}</code>`}`;
}

/** `moments` are oldest first. */
export function Timeline({ moments }) {
  const told = moments.filter((moment) => moment.kind === "told");
  const repeats = new Set(told.filter((moment, index) => moment.text === told[index - 1]?.text));
  const item = (moment) =>
    moment.kind === "told"
      ? html`
        <li key=${moment.key} class="told" data-row>
          <${Told} moment=${moment} isSame=${repeats.has(moment)} isLatest=${moment === told.at(-1)} />
        </li>`
      : html`<li key=${moment.key} data-tone=${OUTCOME_TONES[moment.outcome]} data-row>${happened(moment)}</li>`;
  return [...Map.groupBy(moments, (moment) => day(moment.time))].map(
    ([date, ofDay]) =>
      html`<div key=${date}><h3 class="date">${date} UTC</h3><ol class="timeline">${ofDay.map(item)}</ol></div>`,
  );
}
