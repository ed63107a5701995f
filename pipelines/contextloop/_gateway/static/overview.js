// The first screen: the tools' health, with the incidents, fixes and subjects beside it.

import { get } from "./api.js";
import { ago, badge, card, count, duration, empty, folding, h, more, number, percent, svg } from "./dom.js";
import { incidentRow } from "./incidents.js";
import { noPlaybooks, playbookRow } from "./playbooks.js";
import { subjectRows } from "./subjects.js";

const WINDOWS = { "5m": "5 minutes", "1h": "hour", "24h": "24 hours" };
const TONES = { healthy: "good", degraded: "warn", down: "bad" };
const SHOWN_TOOLS = 100;
const FIRST_CALL = `contextloop emit tool_call run/1 \\
  '{"tool": "get_order", "ok": false, "error": "timed out"}'`;

export function overviewView(wanted) {
  const span = Object.hasOwn(WINDOWS, wanted) ? wanted : "5m";
  const load = () =>
    Promise.all([
      get("tools", { window: span, limit: SHOWN_TOOLS }),
      get("tools", { window: span, limit: SHOWN_TOOLS, dependencies: true }),
      get("incidents", { limit: 100 }),
      get("playbooks", { limit: 3 }),
      get("subjects", { limit: 5 }),
    ]);
  const draw = ([tools, dependencies, { incidents }, playbooks, { subjects }]) => {
    const open = incidents.filter((incident) => !incident.resolved);
    return [
      tiles(tools.tools, open, playbooks.total, span),
      h(
        "div.columns",
        h(
          "div.stack",
          toolsCard(tools, span),
          dependencies.total > 0 && card("Dependencies", null, toolRows(dependencies, "Service")),
        ),
        h(
          "div.stack",
          card(
            "Open incidents",
            seeAll("incidents"),
            open.length ? open.slice(0, 3).map(incidentRow) : empty("None open", "Incidents come from Alertmanager, or from your own events."),
          ),
          card(
            "What fixed it",
            seeAll("playbooks"),
            playbooks.total ? playbooks.playbooks.map((playbook) => playbookRow(playbook, 3)) : noPlaybooks(),
          ),
          card("Latest subjects", seeAll("subjects"), subjectRows(subjects)),
        ),
      ),
    ];
  };
  return { load, draw };
}

const seeAll = (section) => h("a", { href: `#/${section}`, "aria-label": `See all ${section}` }, "See all");

function tiles(tools, open, playbooks, span) {
  const sum = (name) => tools.reduce((total, tool) => total + tool[name], 0);
  const having = (health) => tools.filter((tool) => tool.health === health).length;
  const [calls, failures, down] = [sum("calls"), sum("failures"), having("down")];
  const tile = (label, value, detail, tone) =>
    h("div.card.tile", h("span", label), h(`strong.${tone || "plain"}`, value), h("small", detail));
  return h(
    "div.tiles",
    tile("Tools down", number(down), `${having("degraded")} degraded, ${having("healthy")} healthy`, down && "bad"),
    tile(`Calls, last ${WINDOWS[span]}`, number(calls), `${number(sum("blocked"))} stopped by the guard`),
    tile("Failure rate", calls ? percent(failures / calls) : "–", count(failures, "failed call")),
    tile("Open incidents", number(open.length), count(new Set(open.map((i) => i.kind)).size, "kind"), open.length && "warn"),
    tile("Playbooks", number(playbooks), "learned or written"),
  );
}

function toolsCard(tools, span) {
  const choices = Object.keys(WINDOWS).map((name) =>
    h("a", { href: `#/?window=${name}`, "aria-current": name === span && "true" }, name),
  );
  const none = empty("No tool calls yet", "A tool appears here within a second of its first call. Try one:", FIRST_CALL);
  return card("Tools", h("div.choices", choices), tools.total ? toolRows(tools, "Tool") : none);
}

function toolRows({ tools, total }, noun) {
  const headings = [noun, "Health", "Calls and failures", "Calls", "Failed", "p95"].map((text) => h("span", text));
  return [h("div.tool.labels", headings), tools.map((tool) => toolRow(tool, noun)), more(tools.length, total)];
}

function toolRow(row, noun) {
  const { tool, scope, health, calls, failures, failure_rate, errors } = row;
  const time = (ms) => (ms === null ? "–" : duration(ms / 1000));
  const summary = h(
    "div.tool",
    h("div", h("div.name", h("b.mono", tool), scope && badge(scope)), errors[0] && h("small.clip", errors[0].template)),
    h("span", badge(health, TONES[health])),
    sparkline(row.series, `${count(calls, "call")}, ${number(failures)} failed`),
    h("span", number(calls)),
    h(`span.${failures ? "strong" : "faint"}`, calls ? percent(failure_rate) : "–"),
    h("span", time(row.p95_ms)),
  );
  const facts = [
    `p50 ${time(row.p50_ms)}, p99 ${time(row.p99_ms)}. ${count(row.blocked, "call")} stopped by the guard.`,
    row.dependency && ` Depends on ${row.dependency}.`,
    row.last_failure && [" Last failed ", ago(row.last_failure), "."],
  ];
  const lines = errors.map((error) => h("li", h("b", `${number(error.failures)}×`), h("code", error.template)));
  return folding(JSON.stringify([noun, tool, scope]), summary, h("div.detail", h("small", facts), h("ul", lines)));
}

function sparkline({ calls, failures }, label) {
  const [width, height] = [180, 32];
  const step = width / calls.length;
  const scale = (height - 2) / Math.max(1, ...calls);
  const bar = (tone, index, size) =>
    svg(`rect.${tone}`, { x: index * step, y: height - size, width: step - 1.5, height: size, rx: 1 });
  return svg(
    "svg.sparkline",
    { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    calls.map((value, index) => bar(value ? "calls" : "idle", index, Math.max(1.5, value * scale))),
    failures.map((value, index) => value > 0 && bar("failures", index, Math.max(2, value * scale))),
  );
}
