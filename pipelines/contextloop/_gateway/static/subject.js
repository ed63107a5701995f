// One subject: its context, its graph, and its timeline with what a run was told at each step.

import { get } from "./api.js";
import { ago, badge, card, clock, count, empty, folding, h, heading, subjectLink } from "./dom.js";
import { drawGraph } from "./graph.js";

const RECEIPT_POLLS = 5;

export function subjectView(subject) {
  const path = encodeURIComponent(subject);
  let [receipts, version, polls] = [[], null, 0];
  const load = async () => {
    const [context, graph, timeline] = await Promise.all(
      ["context", "graph", "timeline"].map((route) => get(`${route}/${path}`)),
    );
    // Receipts are read from Kafka, so they are asked for less often than the rest.
    if (timeline.run && (context.version !== version || (!timeline.run.ended && ++polls % RECEIPT_POLLS === 0))) {
      ({ receipts } = await get(`receipts/${path}`));
      version = context.version;
    }
    return { text: context.text, tokens: context.tokens, graph, timeline, receipts };
  };
  const draw = ({ text, tokens, graph, timeline, receipts }) => [
    heading(subject, describe(timeline)),
    h(
      "div.columns.even",
      h(
        "div.stack",
        card(
          "Context",
          h("small", `What an agent is told now · ${count(tokens, "token")}`),
          text ? contextBlock(text) : empty("Nothing is known", "No event names this subject, or it was forgotten."),
        ),
        card(
          "Graph",
          h("small", "Outgoing links, two hops"),
          graph.edges.length ? drawGraph(graph) : empty("No links", "Link events draw the graph."),
        ),
      ),
      card("Timeline", h("small", "Oldest first"), steps(timeline.moments, timeline.run ? receipts : [])),
    ),
  ];
  return { load, draw };
}

function describe({ run, labels, updated }) {
  const outcome = run?.ok === null ? badge("ended") : badge(run?.ok ? "succeeded" : "failed", run?.ok ? "good" : "bad");
  return [
    run && (run.ended ? outcome : badge("running", "accent")),
    run?.intent && badge(run.intent),
    Object.entries(labels).map(([name, value]) => badge(`${name}: ${value}`)),
    run && h("span", `${count(run.calls, "call")}, ${run.failures} failed`),
    updated && h("span", "Updated ", ago(updated)),
  ];
}

const TONES = { OPEN: "bad", FAILED: "bad", DOWN: "bad", BLOCKED: "warn", STALE: "warn", DEGRADED: "warn" };

function contextBlock(text) {
  const lines = text.split("\n").map((line) => {
    const word = line.match(/^[A-Z]{3,}\b/)?.[0] ?? "";
    return h("div", word && h(`b.${TONES[word] ?? "accent"}`, word), line.slice(word.length));
  });
  return h("pre.context", lines);
}

function steps(moments, receipts) {
  if (!moments.length) return empty("No events", "The last 100 show here.");
  const items = [
    ...receipts.map((receipt, index) => [receipt.time, told(receipt, index === receipts.length - 1)]),
    ...moments.map((moment) => [moment.time, happened(moment)]),
  ];
  items.sort(([a], [b]) => microseconds(a) - microseconds(b));
  return h("ol.timeline", items.map(([, item]) => item));
}

/** `Date` keeps only milliseconds, and a receipt can share one with the call that it led to. */
function microseconds(time) {
  return Date.parse(`${time.slice(0, 19)}Z`) * 1000 + Number(time.slice(20, -1).padEnd(6, "0"));
}

function told({ id, time, text, tokens, status }, latest) {
  const summary = h(
    "div.name",
    h("span.accent", "Was told"),
    h("small", count(tokens, "token")),
    status !== "fresh" && badge(status, "warn"),
    h("small.end", clock(time)),
  );
  return h("li.told", folding(id, summary, contextBlock(text || "(nothing)"), latest));
}

const OUTCOMES = { ok: "good", failed: "bad", blocked: "warn" };

function happened({ time, kind, name, text, outcome, detail, origin }) {
  return h(
    "li",
    { "data-tone": OUTCOMES[outcome] },
    h(
      "div.name",
      h(kind === "call" ? "b.mono" : "span", name),
      outcome && outcome !== "ok" && badge(outcome, OUTCOMES[outcome]),
      origin && h("small", "from ", subjectLink(origin)),
      h("small.end", { title: time }, clock(time)),
    ),
    text && h("code", text),
    detail && h(outcome === "ok" ? "code.faint" : "code.error", detail),
  );
}
