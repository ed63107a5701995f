// Playbooks, each with the evidence for its fixes.

import { href, inScope } from "../core/address.js";
import { count, number } from "../core/format.js";
import { html } from "../core/html.js";
import { Card, Choices, Empty, Heading, badge, meter } from "../parts/basics.js";
import { List, blocks } from "../parts/list.js";

const PARTIAL = "This fix was once dropped to make room. Its earlier tries may be missing.";

export const partialMark = (partial) => partial && html`<span class="badge warn" title=${PARTIAL}>partial count</span>`;

/** How often something worked, of the times that it was tried. */
export function record(successes, tries) {
  const share = tries ? successes / tries : 0;
  return html`
    ${meter(share, share >= 0.5 ? "good" : "warn")}
    <span class="ratio" role="img" aria-label="worked ${successes} of ${count(tries, "time")}"
          title="Times that it worked, of times tried">
      <b>${number(successes)}</b>/${number(tries)}
    </span>`;
}

function fixRow({ fix, tries, successes, partial }) {
  return html`
    <div class="fix">
      <span>${fix} ${partialMark(partial)}</span>${record(successes, tries)}
    </div>`;
}

function evidence({ kind, name, error, scope, occurrences }) {
  const isError = kind === "error";
  const link = href(isError ? "runs" : "incidents", { ...(isError ? { error } : { kind: name }), ...inScope(scope) });
  return (
    occurrences > 0 &&
    html`<a class="end small" href=${link}>${count(occurrences, isError ? "failure" : "incident")}</a>`
  );
}

function playbookBlock(playbook) {
  const { kind, name, scope, subject_class, template, fixes, rules } = playbook;
  return html`
    <div class="name">
      <b class="mono">${name}</b>
      ${kind !== "error" && badge(kind)}
      ${badge(subject_class)}
      ${badge(scope)}
      ${evidence(playbook)}
    </div>
    ${template && html`<code class="error">${template}</code>`}
    ${fixes.map(fixRow)}${rules.map((rule) => html`<blockquote>${rule}</blockquote>`)}
    ${!fixes.length && !rules.length && html`<small>No fix to tell agents yet.</small>`}`;
}

export const playbookList = {
  route: "playbooks",
  noun: "playbook",
  empty: html`
    <${Empty} title="No playbooks yet">One is learned when a call fails, and the same operation later succeeds.<//>`,
  row: playbookBlock,
};

/** The playbooks of one tool or incident. */
export function Fixes({ playbooks, aside }) {
  return html`
    <${Card} title="What fixes it" aside=${aside}>
      ${blocks(playbooks, playbookBlock)}
      ${!playbooks.length && html`
        <${Empty} title="No fix yet">None that agents may be told has been learned or written.<//>`}
    <//>`;
}

export function PlaybooksScreen() {
  const kinds = [
    ["", "Any kind"],
    ["error", "Errors"],
    ["incident", "Incidents"],
    ["written", "Written"],
  ];
  return html`
    <${Heading} title="Playbooks">
      What was tried after each error and incident, and how often it worked. The commonest come first.
    <//>
    <${List} title="Playbooks" list=${{ ...playbookList, class: "grid" }} search="Search tools, errors and fixes"
             chosen=${["kind", "fixed"]} filters=${{ tool: "Tool" }}>
      <${Choices} name="kind" label="Kind" options=${kinds} />
      <${Choices} name="fixed" label="Fix" options=${[
        ["", "All"],
        ["true", "With a fix"],
        ["false", "With none"],
      ]} />
    <//>`;
}
