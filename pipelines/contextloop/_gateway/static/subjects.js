// The list of subjects: the latest, or those with a prefix.

import { get } from "./api.js";
import { ago, count, empty, h, heading, subjectLink } from "./dom.js";

const SHOWN = 100;

export function subjectsView(prefix) {
  const explanation = prefix ? `Those that start with “${prefix}”.` : "The latest to change come first.";
  const draw = ({ subjects }) => [
    heading("Subjects", explanation),
    h(
      "section.card",
      subjects.length || !prefix ? subjectRows(subjects) : empty("No match", "Letter case matters. Try a shorter prefix."),
    ),
    subjects.length === SHOWN && h("p.more", `Showing ${SHOWN}. Search by prefix for others.`),
  ];
  return { load: () => get("subjects", { prefix, limit: SHOWN }), draw };
}

export function subjectRows(subjects) {
  if (!subjects.length) return empty("No subjects yet", "A subject is whatever an event is about: a run, a ticket, a host.");
  return subjects.map(({ subject, events, updated }) =>
    h("div.row.subject", subjectLink(subject), h("small", count(events, "event")), h("small", updated && ago(updated))),
  );
}
