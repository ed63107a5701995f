// Playbooks, each with the evidence for its fixes.

import { get } from "./api.js";
import { badge, count, empty, h, heading, more, number, svg } from "./dom.js";

export function playbooksView() {
  const draw = ({ playbooks, total }) => [
    heading("Playbooks", "What was tried after each error and incident, and how often it worked."),
    total
      ? h("div.grid", playbooks.map((playbook) => h("section.card", playbookRow(playbook, Infinity))))
      : h("section.card", noPlaybooks()),
    more(playbooks.length, total),
  ];
  return { load: () => get("playbooks", { limit: 200 }), draw };
}

export function noPlaybooks() {
  return empty("No playbooks yet", "One is learned when a call fails, and the same operation later succeeds.");
}

export function playbookRow(playbook, mostFixes) {
  const { kind, name, scope, subject_class, template, occurrences, fixes, rules } = playbook;
  const tags = [kind !== "error" && kind, subject_class, scope].filter(Boolean).map((text) => badge(text));
  const evidence = occurrences > 0 && h("small.end", count(occurrences, kind === "error" ? "failure" : "incident"));
  return h(
    "article.row.playbook",
    h("div.name", h("b.mono", name), tags, evidence),
    template && h("code.error", template),
    fixes.slice(0, mostFixes).map(fixRow),
    rules.map((rule) => h("blockquote", rule)),
    !fixes.length && !rules.length && h("small", "No fix has been seen yet."),
  );
}

function fixRow({ fix, tries, successes }) {
  const share = tries ? successes / tries : 0;
  return h(
    "div.fix",
    h("span", fix),
    meter(share, share >= 0.5 ? "good" : "warn"),
    h("span.ratio", { title: "Times that it worked, of times tried" }, h("b", number(successes)), `/${number(tries)}`),
  );
}

export function meter(share, tone) {
  return svg(
    "svg.meter",
    { "aria-hidden": "true" },
    svg("rect.track", { width: "100%", height: "100%", rx: 3 }),
    svg(`rect.${tone}`, { width: `${share * 100}%`, height: "100%", rx: 3 }),
  );
}
