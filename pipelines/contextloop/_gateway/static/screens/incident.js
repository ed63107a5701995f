// One incident: the changes before it, what was tried, what resolved it, and earlier ones of its kind.

import { href } from "../core/address.js";
import { dated, duration, instant, number, secondsBetween } from "../core/format.js";
import { html } from "../core/html.js";
import { useQuery } from "../core/query.js";
import { Answer, Card, Empty, Heading, badge, separated, subjectLink } from "../parts/basics.js";
import { Panel, blocks } from "../parts/list.js";
import { incidentBlock, kindBlock, stateBadge } from "./incidents.js";
import { Fixes } from "./playbooks.js";
import { shortRunList } from "./runs.js";

function act({ time, kind, name, text, ok, subject }, opened) {
  const seconds = secondsBetween(opened, time);
  return html`
    <div class="row" key=${`${time} ${subject} ${name}`} data-row>
      <div class="name">
        <b class="mono">${name}</b>${badge(kind)}${ok === false && badge("failed", "bad")}
        <small class="end">${duration(Math.abs(seconds))} ${seconds < 0 ? "before" : "after"} it opened</small>
      </div>
      ${text && html`<code>${text}</code>`}
      <small>${subjectLink(subject)} · ${dated(time)}</small>
    </div>`;
}

function Acts({ title, acts, opened, none }) {
  return html`
    <${Card} title=${title}>
      ${acts.length ? acts.map((each) => act(each, opened)) : html`<p class="row faint">${none}</p>`}
    <//>`;
}

function Earlier({ incident: { kind, opened, earlier, earlier_total } }) {
  const until = instant(Date.parse(opened) - 1);
  const all =
    earlier_total > 0 && html`<a href=${href("incidents", { kind, until })}>See all ${number(earlier_total)}</a>`;
  return html`
    <${Card} title="Earlier ones of its kind" aside=${all}>
      ${blocks(earlier, incidentBlock)}
      ${!earlier.length && html`<${Empty} title="None is still kept" />`}
    <//>`;
}

function Incident({ incident }) {
  const { kind, subject, opened, resolved, resolved_by, summary, cause } = incident;
  const title = `${kind || "incident"} on ${subject}`;
  return html`
    <${Heading} title=${title} tab="${title}: ${resolved ? "resolved" : "open"}"
                beside=${[stateBadge(incident), badge(incident.subject_class), badge(incident.scope)]}>
      ${separated([subjectLink(subject), `opened ${dated(opened)}`, resolved && `resolved ${dated(resolved)}`])}
    <//>
    ${
      (summary || cause) &&
      html`
      <section class="card alarm" aria-label="Summary" data-tone=${resolved ? "good" : "bad"}>
        <b>${summary}</b>${cause && html`<p>Cause: ${cause}</p>`}
      </section>`
    }
    ${incident.cuts.map((cut) => html`<p class="card note" key=${cut}>${cut}</p>`)}
    <div class="columns">
      <div class="stack">
        <${Acts} title="Changes before it" acts=${incident.changes} opened=${opened}
                 none="No change is known in the 30 minutes before." />
        <${Acts} title="What was tried" acts=${incident.tried} opened=${opened}
                 none="No call or change is known while it was open." />
        <${Acts} title="What resolved it" acts=${resolved_by ? [resolved_by] : []} opened=${opened}
                 none=${resolved ? "No call or change is known to have ended it." : "It is still open."} />
        <${Panel} title="Runs about its subject meanwhile" list=${shortRunList}
                  params=${{ about: subject, since: opened, until: resolved }} optional />
      </div>
      <div class="stack">
        <${Fixes} playbooks=${incident.playbooks} />
        ${incident.kind_stats && html`
          <${Card} title="Its kind"><div class="row">${kindBlock(incident.kind_stats)}</div><//>`}
        <${Earlier} incident=${incident} />
      </div>
    </div>`;
}

export function IncidentScreen({ name, params }) {
  const query = useQuery("incident", { subject: name, id: params.id, opened: params.opened });
  return html`
    ${!query.data && html`<${Heading} title="Incident on ${name}" />`}
    <${Answer} of=${query}>${(incident) => html`<${Incident} incident=${incident} />`}<//>`;
}
