// Every tool, or every service behind the tools, with its state and its figures over a window.

import { href, inScope, toolHref } from "../core/address.js";
import { dated, duration, elapsed, number, percent } from "../core/format.js";
import { html } from "../core/html.js";
import { now } from "../core/live.js";
import { Choices, Empty, Heading, badge, when } from "../parts/basics.js";
import { sparkline } from "../parts/chart.js";
import { List } from "../parts/list.js";

export const WINDOWS = new Map([
  ["5m", { label: "5m", span: "last 5 minutes", seconds: 300 }],
  ["1h", { label: "1h", span: "last hour", seconds: 3600 }],
  ["24h", { label: "24h", span: "last 24 hours", seconds: 86400 }],
  ["last100", { label: "Last 100", span: "last 100 of each tool" }],
]);

/** The states that are a warning, worst first. */
export const TROUBLES = ["down", "last seen down", "degraded", "denied", "failing", "last seen failing"];
const TONES = { down: "bad", "last seen down": "bad", healthy: "good", idle: "plain" };

const FIRST_CALL = `contextloop emit tool_call run/1 \\
  '{"tool": "get_order", "ok": false, "error": "timed out"}'`;

export const toneOf = (state) => TONES[state] ?? "warn";
export const isTroubled = (state) => TROUBLES.includes(state);
export const latency = (ms) => (ms === null ? "–" : duration(ms / 1000));
export const windowIn = (params) => (WINDOWS.has(params.window) ? params.window : undefined);

/** When a window began, to the 10 seconds, so that a link does not change with every beat. */
export function windowStart(window) {
  const seconds = WINDOWS.get(window)?.seconds;
  return seconds && new Date(Math.floor(now() / 10_000) * 10_000 - seconds * 1000).toISOString();
}

export function WindowChoices({ chosen }) {
  const options = [...WINDOWS].map(([name, { label }]) => [name, label]);
  return html`<${Choices} name="window" label="Window" options=${options} chosen=${chosen} />`;
}

/** The filters for the runs that called a tool or a service, or for those in which such a call failed. */
export function runsOf({ tool, scope, is_dependency }, failed) {
  const filter = is_dependency
    ? { dependency: tool, failures: failed || null }
    : { [failed ? "failed_tool" : "tool"]: tool };
  return { ...filter, ...inScope(scope) };
}

export const runsHref = (tool, failed) => href("runs", { ...runsOf(tool, failed), since: windowStart(tool.window) });

function nameCell(row, window) {
  // A tool in trouble is never shown with a commoner error that is not the trouble's.
  const error = isTroubled(row.state) ? row.error : row.errors[0];
  return html`
    <div class="name"><a class="mono strong" href=${toolHref(row, window)}>${row.tool}</a>${badge(row.scope)}</div>
    ${error && html`<small class="clip" title=${error.template}>${error.template}</small>`}`;
}

function stateCell({ state, since, last_call }) {
  const note = state.startsWith("last seen")
    ? when(last_call)
    : state !== "healthy" && since && html`<span title="Since ${dated(since)}">for ${elapsed(since, now())}</span>`;
  return html`${badge(state, toneOf(state))}${note && html`<small class="clip">${note}</small>`}`;
}

function callsCell(row, window) {
  const isOld = window === "24h" && !windowStart(row.window);
  const other = isOld && html`<small class="clip" title="It has had no call in 24 hours">earlier</small>`;
  return row.calls ? html`<a href=${runsHref(row, false)}>${number(row.calls)}</a>${other}` : "0";
}

function failedCell(row) {
  if (!row.failures) return html`<span class="faint">${row.calls ? "0%" : "–"}</span>`;
  const title = `${number(row.failures)} of ${number(row.calls)}`;
  return html`<a class="strong" href=${runsHref(row, true)} title=${title}>${percent(row.failure_rate)}</a>`;
}

export const toolList = (window, noun = "tool") => ({
  route: "tools",
  noun,
  empty: html`
    <${Empty} title="No tool calls yet" command=${FIRST_CALL}>
      A tool appears here within a second of its first call. Try one:
    <//>`,
  columns: [
    { label: noun === "tool" ? "Tool" : "Service", sort: "name", class: "main", cell: (row) => nameCell(row, window) },
    { label: "State", sort: "state", class: "state", cell: stateCell },
    { label: "Calls and failures", class: "spark", cell: (row) => sparkline(row.series) },
    { label: "Calls", sort: "-calls", class: "figure", cell: (row) => callsCell(row, window) },
    { label: "Failed", sort: "-failure_rate", class: "figure", cell: failedCell },
    { label: "p95", sort: "-p95_ms", class: "figure", cell: (row) => latency(row.p95_ms) },
  ],
});

export function ToolsScreen({ params }) {
  const window = windowIn(params) ?? "24h";
  const [title, noun] = params.dependencies ? ["Dependencies", "service"] : ["Tools", "tool"];
  const states = [
    ["", "Any state"],
    [TROUBLES, "In trouble"],
    ["healthy", "Healthy"],
    ["idle", "Idle"],
  ];
  const isChoice = states.some(([value]) => String(value) === String(params.state));
  return html`
    <${Heading} title=${title} aside=${html`<${Choices} name="dependencies" label="Kind" options=${[
      ["", "Tools"],
      ["true", "Dependencies"],
    ]} />`}>
      Each ${noun}'s state now, and its calls in the window.
    <//>
    <${List} title=${title} list=${toolList(window, noun)} search="Search ${noun}s and errors"
             chosen=${["state", "dependencies"]}
             filters=${isChoice ? {} : { state: "State" }} defaults=${{ window, sort: "state" }}>
      <${Choices} name="state" label="State" options=${states} />
      <${WindowChoices} chosen=${window} />
    <//>`;
}
