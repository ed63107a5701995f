// What is around every screen: the sections, the search, and whether what is shown is current.

import { href } from "../core/address.js";
import { signOut } from "../core/api.js";
import { clock, duration } from "../core/format.js";
import { html } from "../core/html.js";
import { isSilent, live } from "../core/live.js";
import { trouble } from "../core/query.js";

const SECTIONS = [
  ["", "Overview"],
  ["tools", "Tools"],
  ["incidents", "Incidents"],
  ["runs", "Runs"],
  ["subjects", "Subjects"],
  ["playbooks", "Playbooks"],
  ["advice", "Advice"],
  ["guard", "Guard"],
  ["impact", "Impact"],
  ["stats", "Statistics"],
];

/** It is "Live" only while the beat comes, the context is fresh, and every request of the screen is answered. */
function currency() {
  const { beat } = live;
  if (document.hidden) return { word: "Paused" };
  if (isSilent()) {
    const since = beat ? ` What you see is from ${clock(beat.now)} UTC or before.` : "";
    return { word: "Not updating", tone: "bad", notice: `The gateway does not answer.${since}` };
  }
  const reason = trouble();
  if (reason) return { word: "Not updating", tone: "bad", notice: `Some of this may be out of date. ${reason}` };
  if (!beat) return { word: "Connecting" };
  if (beat.status === "fresh") return { word: "Live", tone: "good" };
  if (beat.status === "loading") {
    return {
      word: "Loading",
      tone: "warn",
      notice: "The gateway is still loading, so lists and totals are not whole.",
    };
  }
  const silence = beat.age === null ? "have not been heard from" : `are ${duration(Math.round(beat.age))} behind`;
  return { word: "Stale", tone: "warn", notice: `The loops ${silence}. Run "contextloop doctor" to see why.` };
}

export const brand = html`
  <a class="brand" href="#/"><img src="static/logo.svg" alt="" width="26" height="26" />contextloop</a>`;

function search(event) {
  event.preventDefault();
  location.hash = href("search", { q: event.target.elements.q.value.trim() });
  event.target.reset();
}

export function Bar({ me, at }) {
  const { word, tone } = currency();
  const isRun = at.section === "subjects" && at.name.startsWith("run/");
  const current = isRun ? "runs" : at.section.replace("incident-kinds", "incidents");
  const link = ([section, label]) =>
    html`<a href=${href(section)} aria-current=${section === current && "page"}>${label}</a>`;
  return html`
    <header class="bar">
      <button class="skip" onClick=${() => document.querySelector("main").focus()}>Skip to the content</button>
      ${brand}
      <form role="search" onSubmit=${search}>
        <input name="q" type="search" placeholder="Search runs, tools, errors…" aria-label="Search everything"
               maxlength="256" autocomplete="off" spellcheck=${false} />
      </form>
      <span class="status" role="status" data-tone=${tone}>
        <span class="clip">${word}${me && ` · ${me.namespace}`}</span>
      </span>
      ${me?.tokens && html`<button title="You have the ${me.right} right" onClick=${() => signOut()}>Sign out</button>`}
      <nav aria-label="Sections">${SECTIONS.map(link)}</nav>
    </header>`;
}

/** It floats, so that it is seen from anywhere on the page and moves nothing. The bar's status speaks for it. */
export function Notice() {
  const { notice, tone } = currency();
  return notice && html`<aside class="notice" aria-label="Notice" data-tone=${tone}>${notice}</aside>`;
}
