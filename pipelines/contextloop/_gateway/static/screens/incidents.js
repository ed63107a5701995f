// Every incident, and what the past ones of each kind had in common.

import { href, inScope, incidentHref } from "../core/address.js";
import { count, duration, percent, secondsBetween } from "../core/format.js";
import { html } from "../core/html.js";
import { Choices, Empty, Heading, badge, meter, subjectLink, when } from "../parts/basics.js";
import { List, Panel } from "../parts/list.js";

const FIRST_INCIDENT = `contextloop emit incident instance/i-0abc '{"kind": "high_cpu"}'`;

export function stateBadge({ opened, resolved }) {
  return resolved
    ? badge(`resolved in ${duration(Math.max(0, secondsBetween(opened, resolved)))}`, "good")
    : badge("open", "bad");
}

export function incidentBlock(incident) {
  const { kind, subject, scope, opened, summary, cause } = incident;
  return html`
    <div class="name">
      <a class="mono strong" href=${incidentHref(incident)}>${kind || "incident"}</a>
      ${stateBadge(incident)}
      ${badge(scope)}
      <small class="end">${when(opened)}</small>
    </div>
    <p>${subjectLink(subject)}${summary && ` · ${summary}`}</p>
    ${cause && html`<small>Cause: ${cause}</small>`}`;
}

export const incidentBlocks = {
  route: "incidents",
  noun: "incident",
  empty: html`
    <${Empty} title="No incidents" command=${FIRST_INCIDENT}>
      Point Alertmanager at /v1/alertmanager, or open one yourself:
    <//>`,
  row: incidentBlock,
};

export function kindBlock({
  kind,
  subject_class,
  scope,
  incidents,
  after_change,
  base_rate,
  median_seconds_to_resolve: median,
}) {
  const share = (label, value, tone) =>
    html`<div class="fix"><span>${label}</span>${meter(value, tone)}<b class="ratio">${percent(value)}</b></div>`;
  return html`
    <div class="name">
      <a class="mono strong" href=${href("incidents", { kind, ...inScope(scope) })}>${kind}</a>
      ${badge(subject_class)}
      ${badge(scope)}
      <small class="end">${count(incidents, "incident")}</small>
    </div>
    ${incidents > 0 && share("Began within 30 min of a change", after_change / incidents, "accent")}
    ${base_rate !== null && share("Expected by chance", base_rate, "faint")}
    ${median !== null && html`<small>Half were resolved within ${duration(median)}.</small>`}`;
}

const kindList = {
  route: "incident-kinds",
  noun: "kind",
  empty: html`<${Empty} title="No history yet">It builds up as incidents come and go.<//>`,
  row: kindBlock,
};

export function IncidentsScreen() {
  const filters = { kind: "Kind", subject: "On", since: "Opened after", until: "Opened before" };
  return html`
    <${Heading} title="Incidents">What is wrong now, and what came before incidents like it. Open ones come first.<//>
    <div class="columns">
      <${List} title="Incidents" list=${incidentBlocks} search="Search incidents" chosen=${["state"]} filters=${filters}
               defaults=${{ sort: "state" }}>
        <${Choices} name="state" label="State" options=${[
          ["", "All"],
          ["open", "Open"],
          ["resolved", "Resolved"],
        ]} />
      <//>
      <${Panel} title="By kind" list=${kindList} limit=${8} />
    </div>`;
}

export function KindsScreen() {
  return html`
    <${Heading} title="Kinds of incident">What the last 100 incidents of each kind had in common.<//>
    <${List} title="Kinds" list=${{ ...kindList, class: "grid" }} search="Search kinds" />`;
}
