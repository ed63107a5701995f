// Examples, fixes, notes and rules, with their conditions and evidence. An admin decides about them here.

import { href, inScope } from "../core/address.js";
import { dated } from "../core/format.js";
import { html, useState } from "../core/html.js";
import { useQuery } from "../core/query.js";
import { Choices, Empty, Heading, badge, separated, toolLink, when } from "../parts/basics.js";
import { List } from "../parts/list.js";
import { partialMark, record } from "./playbooks.js";
import { DECISIONS, Review } from "./review.js";

const TONES = { "held back": "warn", approved: "good", pinned: "accent", retired: "bad" };
const CONDITIONS = { example: "For the goal", fix: "After", rule: "When", note: "When" };

function buttons(row, decide) {
  const isDecided = Object.hasOwn(DECISIONS, row.state);
  const states = Object.keys(DECISIONS).filter((state) => (state === "cleared" ? isDecided : state !== row.state));
  const button = (state) => html`<button onClick=${() => decide({ row, state })}>${DECISIONS[state].verb}</button>`;
  return html`<div class="buttons end" role="group" aria-label="Decide about ${row.id}">${states.map(button)}</div>`;
}

function adviceBlock(row, decide) {
  const { id, kind, scope, state, about, advice, condition, action, successes, tries, risks, who } = row;
  const tools = row.tools.map((tool) => toolLink(tool, scope));
  return html`
    <div class="name">
      <b class="sentence">${kind}</b>
      ${badge(state, TONES[state])}
      ${badge(action && `${action}s`, action === "block" ? "bad" : "warn")}
      ${badge(scope)}
      ${risks.map((risk) => badge(`risk: ${risk}`, "warn"))}
      ${row.blocked && badge("hidden by a rule", "warn")}
      <small class="end"><span class="mono">${id}</span> · ${when(row.updated)}</small>
    </div>
    ${about && html`<p><span class="faint">${CONDITIONS[kind]} </span>${about}</p>`}
    ${condition && html`<p><span class="faint">If </span><code>${condition}</code></p>`}
    <blockquote class=${kind === "example" || kind === "fix" ? "mono" : undefined}>${advice}</blockquote>
    ${who && html`
      <small><span class="sentence">${state}</span> by ${who} at ${dated(row.reviewed)}: ${row.why}</small>`}
    <div class="name evidence">
      ${tries > 0 && record(successes, tries)}${partialMark(row.partial)}
      <small>
        ${separated([
          kind !== "rule" && html`<a href=${href("runs", { advice: id, ...inScope(scope) })}>The runs behind it</a>`,
          action && html`<a href=${href("guard", { tool: row.tools[0], scope })}>What the guard did</a>`,
          ...tools,
        ])}
      </small>
      ${decide && kind !== "rule" && buttons(row, decide)}
    </div>`;
}

/** With `decide`, each row has buttons that call it with `{row, state}`. */
export const adviceList = (decide) => ({
  route: "advice",
  noun: "item",
  empty: html`
    <${Empty} title="No advice yet">It is learned from runs that state a goal and end well, or written as rules.<//>`,
  row: (row) => adviceBlock(row, decide),
});

export function AdviceScreen({ me }) {
  const [decision, decide] = useState(null);
  const strict = useQuery("advice", { limit: 1 }).data?.approved_only ?? [];
  const isAdmin = me.right === "admin";
  const kinds = [
    ["", "Any kind"],
    ["example", "Examples"],
    ["fix", "Fixes"],
    ["note", "Notes"],
    ["rule", "Rules"],
  ];
  const states = ["held back", "shown", "approved", "pinned", "retired"].map((state) => [state, state]);
  return html`
    <${Heading} title="Advice">What agents are told, when, and on what evidence. What is held back comes first.<//>
    ${!isAdmin && html`
      <p class="card note">
        Only rules are listed. Examples, fixes and notes hold every owner's values, so they need an admin token.
      </p>`}
    ${strict.length > 0 && html`
      <p class="card note">
        Only approved advice is told in: ${strict.map((scope) => scope ?? "runs with no scope").join(", ")}.
      </p>`}
    <${List} title="Advice" list=${adviceList(isAdmin && decide)} search="Search advice" chosen=${["kind", "state"]}
             filters=${{ tool: "Tool", id: "Id" }}>
      <${Choices} name="kind" label="Kind" options=${kinds} />
      <${Choices} name="state" label="State" options=${[["", "Any state"], ...states]} />
    <//>
    ${decision && html`<${Review} ...${decision} onClose=${() => decide(null)} />`}`;
}
