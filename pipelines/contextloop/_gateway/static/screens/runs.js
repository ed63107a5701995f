// Every run that is kept, with its goal, its outcome and its failures.

import { subjectHref } from "../core/address.js";
import { number } from "../core/format.js";
import { html } from "../core/html.js";
import { Choices, Empty, Heading, badge, separated, toolLink, when } from "../parts/basics.js";
import { List } from "../parts/list.js";

const OUTCOMES = {
  ok: ["succeeded", "good"],
  failed: ["failed", "bad"],
  unknown: ["ended", "plain"],
  // A run that has crashed never says so, which "running" would hide.
  open: ["open", "accent"],
};

const FILTERS = {
  tool: "Called",
  failed_tool: "Failed on",
  dependency: "Used",
  error: "Met the error",
  intent: "Intent",
  about: "About",
  since: "Active after",
  until: "Active before",
  advice: "Behind the advice",
  arm: "Arm",
  guard: "The guard said",
};

export const outcomeBadge = (outcome) => badge(...OUTCOMES[outcome]);

function nameCell({ subject, goal, intent, scope }) {
  return html`
    <div class="name">
      <a class="mono strong" href=${subjectHref(subject)}>${subject}</a>${badge(intent)}${badge(scope)}
    </div>
    ${goal && html`<small class="clip" title=${goal}>${goal}</small>`}`;
}

function errorCell({ failed_tools, error, scope }) {
  const tools = separated(
    failed_tools.map((tool) => toolLink(tool, scope)),
    ", ",
  );
  return error && html`<div class="clip">${tools}</div><code class="error clip" title=${error}>${error}</code>`;
}

const name = { label: "Run", sort: "name", class: "main", cell: nameCell };
const outcome = { label: "Outcome", class: "word", cell: (row) => outcomeBadge(row.outcome) };
const error = { label: "Failed on", class: "text", cell: errorCell };
const calls = { label: "Calls", sort: "-calls", class: "figure", cell: (row) => number(row.calls) };
const failures = {
  label: "Failed",
  sort: "-failures",
  class: "figure",
  cell: (row) => html`<span class=${row.failures ? "strong" : "faint"}>${number(row.failures)}</span>`,
};
const started = { label: "Started", sort: "-started", class: "time", cell: (row) => when(row.started) };
const updated = { label: "Last event", sort: "-updated", class: "time", cell: (row) => when(row.updated) };

export const runList = {
  route: "runs",
  noun: "run",
  empty: html`<${Empty} title="No runs yet">A run appears with its first event, such as run_started or tool_call.<//>`,
  columns: [name, outcome, error, calls, failures, started, updated],
};

export const shortRunList = { ...runList, columns: [name, outcome, error, updated] };

export function RunsScreen() {
  const outcomes = [
    ["", "Any outcome"],
    ["failed", "Failed"],
    ["ok", "Succeeded"],
    ["open", "Open"],
    ["unknown", "Ended"],
  ];
  return html`
    <${Heading} title="Runs">Every run that is still kept. A tool's counts can outlast the runs behind them.<//>
    <${List} title="Runs" list=${runList} search="Search names, goals, tools and errors"
             chosen=${["outcome", "failures"]}
             filters=${FILTERS} defaults=${{ sort: "-started" }}>
      <${Choices} name="outcome" label="Outcome" options=${outcomes} />
      <${Choices} name="failures" label="Failed calls" options=${[
        ["", "Any calls"],
        ["true", "With a failed call"],
      ]} />
    <//>`;
}
