// Incidents, and what the past ones of each kind had in common.

import { get } from "./api.js";
import { ago, badge, card, count, duration, empty, h, heading, more, percent, subjectLink } from "./dom.js";
import { meter } from "./playbooks.js";

const FIRST_INCIDENT = `contextloop emit incident instance/i-0abc '{"kind": "high_cpu"}'`;

export function incidentsView() {
  const draw = ({ incidents, total, kinds }) => [
    heading("Incidents", "What is wrong now, and what came before incidents like it."),
    h(
      "div.columns",
      card(
        "Open and lately resolved",
        null,
        incidents.length
          ? incidents.map(incidentRow)
          : empty("No incidents", "Point Alertmanager at /v1/alertmanager, or open one yourself:", FIRST_INCIDENT),
        more(incidents.length, total),
      ),
      card(
        "By kind",
        null,
        kinds.length ? kinds.map(kindRow) : empty("No history yet", "It builds up as incidents come and go."),
      ),
    ),
  ];
  return { load: () => get("incidents", { limit: 200 }), draw };
}

export function incidentRow({ subject, kind, opened, resolved, summary, cause }) {
  const lasted = resolved && `resolved in ${duration((new Date(resolved) - new Date(opened)) / 1000)}`;
  return h(
    "article.row",
    h("div.name", h("b.mono", kind), badge(lasted || "open", resolved ? "good" : "bad"), h("small.end", ago(opened))),
    h("p", subjectLink(subject), summary && ` · ${summary}`),
    cause && h("small", `Cause: ${cause}`),
  );
}

function kindRow(kind) {
  const share = (label, value, tone) => h("div.fix", h("span", label), meter(value, tone), h("b.ratio", percent(value)));
  const tags = [kind.subject_class, kind.scope].filter(Boolean).map((text) => badge(text));
  return h(
    "article.row",
    h("div.name", h("b.mono", kind.kind), tags, h("small.end", count(kind.incidents, "incident"))),
    share("Began within 30 min of a change", kind.after_change / Math.max(1, kind.incidents), "accent"),
    kind.base_rate !== null && share("Expected by chance", kind.base_rate, "faint"),
    h("small", kind.summary),
  );
}
