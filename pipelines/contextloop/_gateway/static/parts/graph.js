// A subject's graph. Names wrap and nothing is scaled: a wide graph scrolls, and a phone gets a list.

import { subjectHref } from "../core/address.js";
import { count } from "../core/format.js";
import { html, useLayoutEffect, useRef, useState } from "../core/html.js";
import { Graph as Layout, layout } from "../vendor/dagre.js";
import { badge, subjectLink } from "./basics.js";

const PHONE = matchMedia("(max-width: 680px)");

const troubles = (node) => node.open_incidents > 0 && count(node.open_incidents, "open incident");

/** Places the nodes and the edges' labels, at the sizes that the browser has given their elements. */
function arrange(element, { nodes, edges }) {
  const sizes = (selector) =>
    [...element.querySelectorAll(selector)].map((each) => ({ width: each.offsetWidth, height: each.offsetHeight }));
  const graph = new Layout({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 14, edgesep: 10, ranksep: 26, marginx: 12, marginy: 18 });
  // The layout keeps names as keys of plain objects, so it is given numbers.
  const ids = new Map(nodes.map((node, index) => [node.subject, `${index}`]));
  const [boxes, labels] = [sizes(".node"), sizes(".relation").map((size) => ({ ...size, labelpos: "c" }))];
  boxes.forEach((box, index) => graph.setNode(`${index}`, box));
  edges.forEach(({ source, target }, index) =>
    graph.setEdge(ids.get(source), ids.get(target), labels[index], `${index}`),
  );
  layout(graph);
  return { boxes, labels, width: graph.graph().width, height: graph.graph().height };
}

/** A line through the points, with its corners rounded. */
function curve([first, ...rest]) {
  const bends = rest.map(({ x, y }, index) => {
    const next = rest[index + 1];
    return next ? `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}` : `L${x} ${y}`;
  });
  return `M${first.x} ${first.y}${bends.join("")}`;
}

function Drawing({ graph }) {
  const [element, [places, setPlaces]] = [useRef(), useState(null)];
  useLayoutEffect(() => setPlaces(arrange(element.current, graph)), [JSON.stringify(graph)]);
  const at = (box) => box && { left: `${box.x - box.width / 2}px`, top: `${box.y - box.height / 2}px` };
  const node = (each, index) => html`
    <a key=${each.subject} class="node mono ${troubles(each) ? "troubled" : each.hops ? "" : "root"}"
       href=${subjectHref(each.subject)} style=${at(places?.boxes[index])}>
      ${each.subject}${troubles(each) && html`<small class="bad">${troubles(each)}</small>`}
    </a>`;
  const label = ({ source, relation, target }, index) => html`
    <span class="relation" role="img" aria-label="${source} ${relation} ${target}" style=${at(places?.labels[index])}>
      ${relation}
    </span>`;
  return html`
    <div class="scrolls">
      <div class="graph" ref=${element} style=${places && { width: `${places.width}px`, height: `${places.height}px` }}>
        <svg aria-hidden="true">
          <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
            <path d="M0 0L8 4L0 8z" />
          </marker>
          ${places?.labels.map(({ points }) => html`<path class="edge" d=${curve(points)} marker-end="url(#arrow)" />`)}
        </svg>
        ${graph.nodes.map(node)}${graph.edges.map(label)}
      </div>
    </div>`;
}

function Links({ graph: { nodes, edges } }) {
  const target = ({ relation, target: name }) => html`
    <li>
      <small>${relation} → </small>
      ${subjectLink(name)} ${badge(troubles(nodes.find((node) => node.subject === name)), "bad")}
    </li>`;
  return [...Map.groupBy(edges, (edge) => edge.source)].map(
    ([source, links]) =>
      html`
        <div class="row" key=${source}><b class="mono">${source}</b><ul class="links">${links.map(target)}</ul></div>`,
  );
}

export const Graph = ({ graph }) => html`<${PHONE.matches ? Links : Drawing} graph=${graph} />`;
