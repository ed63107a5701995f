// A subject's graph, in one column for each hop.

import { subjectHref, svg } from "./dom.js";

const [WIDTH, HEIGHT, GAP_X, GAP_Y, MARGIN] = [152, 32, 84, 18, 16];

const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

export function drawGraph({ nodes, edges }) {
  const columns = [];
  for (const node of nodes) (columns[node.hops] ??= []).push(node);
  const rows = Math.max(...columns.map((column) => column.length));
  const places = new Map();
  columns.forEach((column, hops) =>
    column.forEach(({ subject }, row) => {
      const y = MARGIN + (row + (rows - column.length) / 2) * (HEIGHT + GAP_Y);
      places.set(subject, { x: MARGIN + hops * (WIDTH + GAP_X), y });
    }),
  );
  const width = 2 * MARGIN + columns.length * (WIDTH + GAP_X) - GAP_X;
  const height = 2 * MARGIN + rows * (HEIGHT + GAP_Y) - GAP_Y;
  return svg(
    "svg.graph",
    { viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": "Links from this subject" },
    edges.map((edge) => drawEdge(edge.relation, places.get(edge.source), places.get(edge.target))),
    nodes.map((node) => drawNode(node, places.get(node.subject))),
  );
}

function drawNode({ subject, hops, open_incidents }, { x, y }) {
  return svg(
    `a.node.${open_incidents ? "troubled" : hops ? "linked" : "root"}`,
    { href: subjectHref(subject) },
    svg("title", subject),
    svg("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 8 }),
    svg("text", { x: x + WIDTH / 2, y: y + HEIGHT / 2 }, shorten(subject, 19)),
  );
}

/** An edge enters its target from the left, or from the right if the target is no further from the root. */
function drawEdge(relation, from, to) {
  const side = to.x > from.x ? -1 : 1;
  const [x1, y1] = [to.x < from.x ? from.x : from.x + WIDTH, from.y + HEIGHT / 2];
  const [x2, y2] = [side < 0 ? to.x : to.x + WIDTH, to.y + HEIGHT / 2 + (side < 0 ? 0 : 8)];
  const bend = to.x === from.x ? x1 + MARGIN : (2 * x1 + x2) / 3;
  return svg(
    "g.edge",
    svg("title", relation),
    svg("path", { d: `M${x1} ${y1} C${bend} ${y1} ${bend} ${y2} ${x2} ${y2} m${6 * side} -4 L${x2} ${y2} l${6 * side} 4` }),
    side < 0 && svg("text", { x: x2 - 9, y: y2 + (y2 > y1 ? 14 : -7) }, shorten(relation, 12)),
  );
}
