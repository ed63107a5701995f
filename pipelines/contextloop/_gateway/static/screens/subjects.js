// Every subject: runs, tickets, hosts, and whatever else events are about.

import { subjectHref } from "../core/address.js";
import { count, number } from "../core/format.js";
import { html } from "../core/html.js";
import { Empty, Heading, badge, when } from "../parts/basics.js";
import { List } from "../parts/list.js";

function nameCell({ subject, scope, open_incidents }) {
  return html`
    <div class="name">
      <a class="mono strong" href=${subjectHref(subject)}>${subject}</a>${badge(scope)}
      ${open_incidents > 0 && badge(count(open_incidents, "open incident"), "bad")}
    </div>`;
}

export const subjectList = {
  route: "subjects",
  noun: "subject",
  empty: html`<${Empty} title="No subjects yet">A subject is whatever an event is about: a run, a ticket, a host.<//>`,
  columns: [
    { label: "Subject", sort: "name", class: "main", cell: nameCell },
    { label: "Events", sort: "-events", class: "figure", cell: (row) => number(row.events) },
    { label: "First event", sort: "-created", class: "time", cell: (row) => row.created && when(row.created) },
    { label: "Last event", sort: "-updated", class: "time", cell: (row) => row.updated && when(row.updated) },
  ],
};

export function SubjectsScreen() {
  return html`
    <${Heading} title="Subjects">Whatever events are about, each with its context, graph and timeline.<//>
    <${List} title="Subjects" list=${subjectList} search="Search subjects" filters=${{ prefix: "Starts with" }}
             defaults=${{ sort: "-updated" }} />`;
}
