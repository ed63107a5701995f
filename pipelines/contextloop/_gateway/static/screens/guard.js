// The guard's warnings and blocks, each with what the run did next.

import { html } from "../core/html.js";
import { Choices, Empty, Heading, badge, subjectLink, toolLink, when } from "../parts/basics.js";
import { List } from "../parts/list.js";
import { outcomeBadge } from "./runs.js";

function verdict({ action, enforced, count }) {
  const word = enforced ? "blocked" : action === "block" ? "would block" : "warned";
  return badge(count > 1 ? `${word} ${count} times` : word, enforced ? "bad" : "warn");
}

function guardBlock(row) {
  const { time, subject, scope, rule, tool, reason, next, instead } = row;
  const isMistake = row.action === "block" && next === "same call worked" && !row.enforced;
  return html`
    <div class="name">
      ${subject ? subjectLink(subject) : html`<span class="faint">An owner's run</span>`}
      ${verdict(row)}${badge(`rule: ${rule}`)}${badge(scope)}<small class="end">${when(time)}</small>
    </div>
    <code>${toolLink(tool, scope)}(${row.arguments ?? "…"})</code>
    ${reason && html`<p>${reason}</p>`}
    <div class="name">
      <small>Next: ${next}${instead && ` (${instead})`}</small>
      ${isMistake && badge("a block would have been wrong", "warn")}
      <small class="end">The run ${outcomeBadge(row.run)}</small>
    </div>`;
}

export const guardList = {
  route: "guard",
  noun: "ruling",
  empty: html`
    <${Empty} title="The guard has said nothing">
      It speaks before a call that is likely to fail, or that a rule names.
    <//>`,
  row: guardBlock,
};

export function GuardScreen() {
  const filters = { tool: "Tool", subject: "Run", since: "After", until: "Before" };
  return html`
    <${Heading} title="Guard">
      Its warnings and blocks, newest first, and what each run did next. A run keeps its last 20.
    <//>
    <${List} title="The guard's log" list=${guardList} search="Search the log" chosen=${["action"]} filters=${filters}>
      <${Choices} name="action" label="Action" options=${[
        ["", "All"],
        ["block", "Blocks"],
        ["warn", "Warnings"],
      ]} />
    <//>`;
}
