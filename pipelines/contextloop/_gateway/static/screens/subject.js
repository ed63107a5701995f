// One subject or run: its context, its graph, and its timeline with what a run was told at each step.

import { href } from "../core/address.js";
import { count, dated, duration, number, secondsBetween } from "../core/format.js";
import { html } from "../core/html.js";
import { useQuery } from "../core/query.js";
import { Answer, Card, Empty, Heading, badge, facts, separated, subjectLink, toolLink, when } from "../parts/basics.js";
import { Graph } from "../parts/graph.js";
import { Panel, blocks } from "../parts/list.js";
import { Timeline, contextText, inOrder } from "../parts/timeline.js";
import { guardList } from "./guard.js";
import { incidentBlock, incidentBlocks } from "./incidents.js";
import { outcomeBadge, shortRunList } from "./runs.js";
import { statList } from "./stats.js";

function Run({ run }) {
  const tools = run.failed_tools.map((tool) => toolLink(tool, run.scope));
  const subjects = (names) => names.length > 0 && separated(names.map(subjectLink), ", ");
  return html`
    <${Card} title="Run">
      ${facts([
        ["Goal", run.goal],
        ["Intent", run.intent && html`<a href=${href("runs", { intent: run.intent })}>${run.intent}</a>`],
        ["Started", dated(run.started)],
        [
          "Ended",
          run.ended && `${dated(run.ended)}, after ${duration(Math.max(0, secondsBetween(run.started, run.ended)))}`,
        ],
        ["Calls", `${number(run.calls)}, of which ${number(run.failures)} failed`],
        ["Failed on", tools.length > 0 && separated(tools, ", ")],
        ["Summary", run.summary],
        ["About", subjects(run.about)],
        ["Reads", subjects(run.reads)],
      ])}
    <//>`;
}

function Context({ context: { text, tokens, status } }) {
  const aside = html`
    ${status !== "fresh" && badge(status, "warn")}
    <small>What an agent is told now · ${count(tokens, "token")}</small>`;
  return html`
    <${Card} title="Context" aside=${aside}>
      ${text ? contextText(text) : html`<${Empty} title="Nothing to tell" />`}
    <//>`;
}

/** The calls and events come at once, from the gateway's own store. The receipts follow, from Kafka. */
function History({ subject }) {
  const why = useQuery(subject.run && "why", { name: subject.subject });
  const told = why.data?.moments.filter((moment) => moment.kind === "told") ?? [];
  const moments = inOrder([...told, ...subject.moments]);
  const cuts = new Set([...subject.cuts, ...(why.data?.cuts ?? [])]);
  if (why.error && !why.data) cuts.add(`What this run was told is missing. ${why.error.message}`);
  return html`
    <${Card} title="Timeline"
             aside=${html`<small>${why.loading ? "Reading what it was told…" : "Oldest first"}</small>`}>
      ${[...cuts].map((cut) => html`<p class="note" key=${cut}>${cut}</p>`)}
      ${moments.length ? html`<${Timeline} moments=${moments} />` : html`<${Empty} title="No events" />`}
    <//>`;
}

function Subject({ subject }) {
  const { subject: name, run, graph } = subject;
  const elsewhere = subject.incidents.filter((incident) => incident.subject !== name && !incident.resolved);
  const extent = `Outgoing links, two hops${graph.is_cut ? `, cut at ${graph.nodes.length} subjects` : ""}`;
  return html`
    <div class="columns even">
      <div class="stack">
        ${run && html`<${Run} run=${run} />`}
        <${Context} context=${subject.context} />
        ${elsewhere.length > 0 && html`
          <${Card} title="Open incidents about it">${blocks(elsewhere, incidentBlock)}<//>`}
        <${Panel} title="Incidents" list=${incidentBlocks} params=${{ subject: name, sort: "state" }} optional />
        <${Panel} title="The guard" list=${guardList} params=${{ subject: name }} optional />
        <${Panel} title="Statistics" list=${{ ...statList, class: null }} params=${{ subject: name }} limit=${3}
                  optional />
        ${graph.edges.length > 0 && html`
          <${Card} title="Graph" aside=${html`<small>${extent}</small>`}><${Graph} graph=${graph} /><//>`}
        <${Panel} title="Runs about it" list=${shortRunList} params=${{ about: name }} optional />
      </div>
      <${History} subject=${subject} />
    </div>`;
}

function Unknown({ subject: { subject, context } }) {
  const reason =
    context.status === "loading"
      ? "The gateway is still loading."
      : "No event names this subject, or it has expired or been forgotten.";
  return html`
    <${Card}>
      <${Empty} title="Nothing is known">${reason} <a href=${href("search", { q: subject })}>Search for it</a><//>
    <//>`;
}

export function SubjectScreen({ name }) {
  const query = useQuery("subject", { name });
  const { run, scope, owner, labels = {}, events, updated, known } = query.data ?? {};
  const tags = [scope, ...Object.entries(labels).map(([label, value]) => `${label}: ${value}`)].map((text) =>
    badge(text),
  );
  return html`
    <${Heading} title=${name} beside=${[run && outcomeBadge(run.outcome), tags]}>
      ${known && separated([
        count(events, "event"),
        updated && html`the last ${when(updated)}`,
        owner && html`owned by ${subjectLink(owner)}`,
      ])}
    <//>
    <${Answer} of=${query}>
      ${(subject) => html`<${known || subject.context.text ? Subject : Unknown} subject=${subject} />`}
    <//>`;
}
