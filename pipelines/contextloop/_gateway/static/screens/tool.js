// One tool or service: its state and since when, the error of this outage, the runs that hit it, and what fixes it.

import { href, inScope, toolHref } from "../core/address.js";
import { count, dated, elapsed, instant, number, percent } from "../core/format.js";
import { html } from "../core/html.js";
import { now } from "../core/live.js";
import { useQuery } from "../core/query.js";
import { Answer, Card, Empty, Heading, Tile, badge, separated, when } from "../parts/basics.js";
import { Chart } from "../parts/chart.js";
import { Panel } from "../parts/list.js";
import { adviceList } from "./advice.js";
import { Fixes } from "./playbooks.js";
import { shortRunList } from "./runs.js";
import {
  WINDOWS,
  WindowChoices,
  isTroubled,
  latency,
  runsHref,
  runsOf,
  toneOf,
  windowIn,
  windowStart,
} from "./tools.js";

function Trouble({ tool }) {
  const { state, since, error, last_call } = tool;
  const word = state[0].toUpperCase() + state.slice(1);
  const sentence = state.startsWith("last seen")
    ? html`<b>${word} ${when(last_call)}.</b> That began at ${dated(since)}. Too few calls have come since to say more.`
    : html`<b>${word} since ${dated(since)}</b>, for ${elapsed(since, now())}.`;
  return html`
    <section class="card alarm" aria-label="This trouble" data-tone=${toneOf(state)}>
      <p>${sentence}</p>
      ${error && html`<code class="error">${error.template}</code>`}
      <a href=${href("runs", { ...runsOf(tool, true), since })}>The runs that hit it</a>
    </section>`;
}

function Tiles({ tool }) {
  const span =
    { last100: "at most the last 100", all: "all over 24 hours ago" }[tool.window] ?? WINDOWS.get(tool.window).span;
  const stopped = href("guard", {
    action: "block",
    tool: tool.is_dependency ? null : tool.tool,
    ...inScope(tool.scope),
    since: windowStart(tool.window),
  });
  return html`
    <div class="tiles">
      <${Tile} label="Calls" value=${number(tool.calls)} href=${runsHref(tool, false)}>${span}<//>
      <${Tile} label="Failed" value=${tool.calls ? percent(tool.failure_rate) : "–"} href=${runsHref(tool, true)}>
        ${count(tool.failures, "failed call")}
      <//>
      <${Tile} label="p95" value=${latency(tool.p95_ms)} href=${runsHref(tool, false)}>
        p50 ${latency(tool.p50_ms)}, p99 ${latency(tool.p99_ms)}
      <//>
      <${Tile} label="Stopped" value=${number(tool.blocked)} href=${stopped}>by the guard<//>
    </div>`;
}

function Calls({ tool }) {
  const { times, step_seconds: step, calls, failures } = tool.series;
  if (!calls.some(Boolean)) {
    return html`
      <${Empty} title="No calls to draw">${tool.last_call && `The last was at ${dated(tool.last_call)}.`}<//>`;
  }
  const layers = [
    { label: "Calls", values: calls, tone: "calls" },
    { label: "Failed", values: failures, tone: "failures" },
  ];
  const describe = (index) => calls[index] > 0 && `${count(calls[index], "call")}, ${number(failures[index])} failed`;
  const linkOf = (index) =>
    href("runs", {
      ...runsOf(tool, failures[index] > 0),
      since: times[index],
      until: instant(Date.parse(times[index]) + step * 1000),
    });
  return html`<${Chart} label="Calls over time" least=${2} ...${{ times, step, layers, describe, linkOf }} />`;
}

function Errors({ tool }) {
  const row = ({ id, operation, template, failures }) => html`
    <div class="row split" key=${id} data-row>
      <div>${operation !== tool.tool && html`<small class="mono">${operation} </small>`}<code>${template}</code></div>
      <a href=${href("runs", { error: id, ...inScope(tool.scope), since: windowStart(tool.window) })}>
        ${count(failures, "call")}
      </a>
    </div>`;
  const others = tool.failures - tool.errors.reduce((sum, error) => sum + error.failures, 0);
  return html`
    <${Card} title="Commonest errors">
      ${tool.errors.map(row)}
      ${others > 0 && html`
        <div class="row split">
          <small>Other errors</small><a href=${runsHref(tool, true)}>${count(others, "call")}</a>
        </div>`}
    <//>`;
}

/** A service's playbooks are those of its tools, whose screens lead to them all. */
function otherPlaybooks({ tool, scope, is_dependency, playbooks, playbooks_total: total }) {
  if (total === playbooks.length) return null;
  if (is_dependency) return html`<small>${playbooks.length} of ${number(total)}; its tools have the rest</small>`;
  return html`<a href=${href("playbooks", { tool, ...inScope(scope) })}>See all ${number(total)}</a>`;
}

function Tool({ tool, window, me }) {
  const { scope, dependency, is_dependency, state, since } = tool;
  const link = (name, isService) =>
    html`<a class="mono" href=${toolHref({ tool: name, scope, is_dependency: isService }, window)}>${name}</a>`;
  const filter = { tool: tool.tool, ...inScope(scope) };
  return html`
    <${Heading} title=${tool.tool} tab="${tool.tool}: ${state}" aside=${html`<${WindowChoices} chosen=${window} />`}
                beside=${[badge(state, toneOf(state)), badge(scope)]}>
      ${separated([
        is_dependency ? "Service" : "Tool",
        !isTroubled(state) && since && `${state} since ${dated(since)}`,
        tool.last_call && html`last called ${when(tool.last_call)}`,
        dependency && !is_dependency && html`depends on ${link(dependency, true)}`,
        tool.users.length > 0 &&
          html`behind ${separated(
            tool.users.map((name) => link(name, false)),
            ", ",
          )}`,
      ])}
    <//>
    ${isTroubled(state) && html`<${Trouble} tool=${tool} />`}
    <${Tiles} tool=${tool} />
    <div class="columns">
      <div class="stack">
        <${Card} title="Calls and failures"
                 aside=${!windowStart(tool.window) && html`<small>At most the last 100</small>`}>
          <${Calls} tool=${tool} />
        <//>
        <${Panel} title=${is_dependency ? "Runs that used it and had a failure" : "Runs that failed on it"}
                  list=${shortRunList}
                  params=${{ ...runsOf(tool, true), sort: "-updated" }} limit=${10}
                  empty=${html`<${Empty} title="None">No run that is still kept has had such a failure.<//>`} />
      </div>
      <div class="stack">
        <${Fixes} playbooks=${tool.playbooks} aside=${otherPlaybooks(tool)} />
        ${tool.failures > 0 && html`<${Errors} tool=${tool} />`}
        ${!is_dependency && me.right === "admin" && html`
          <${Panel} title="Advice" list=${adviceList()} params=${filter} limit=${3} optional />`}
      </div>
    </div>`;
}

export function ToolScreen({ name, params, me }) {
  const window = windowIn(params) ?? "24h";
  const query = useQuery("tool", { name, scope: params.scope, dependency: params.dependency, window });
  return html`
    ${!query.data && html`<${Heading} title=${name}><a href=${href("tools", { q: name })}>Search every scope</a><//>`}
    <${Answer} of=${query}>${(tool) => html`<${Tool} tool=${tool} window=${window} me=${me} />`}<//>`;
}
