// Users' statistics, each as a chart over its window.

import { amount, percent } from "../core/format.js";
import { html } from "../core/html.js";
import { Choices, Empty, Heading, badge, subjectLink } from "../parts/basics.js";
import { Chart } from "../parts/chart.js";
import { List } from "../parts/list.js";

const FIRST_METRIC = `contextloop emit metric service/api '{"name": "latency_ms", "value": 130}'`;

function statBlock({ subject, name, measure, window, values, times, step_seconds: step, series }) {
  const format = measure === "ratio" ? percent : amount;
  const short = (full) => (full === name ? measure : full.replace(`${name}.`, ""));
  // A count beside percentiles has another unit, so it is told for each step and not drawn.
  const names = Object.keys(series);
  const drawn = names.length > 1 ? names.filter((each) => short(each) !== "count").reverse() : names;
  const layers = drawn.map((each, index) => ({
    label: short(each),
    values: series[each],
    tone: index === drawn.length - 1 ? "value" : "calls",
  }));
  const describe = (index) =>
    drawn.some((each) => series[each][index] !== null) &&
    names
      .map((each) => `${short(each)} ${series[each][index] === null ? "none" : format(series[each][index])}`)
      .join(", ");
  const total = ([each, value]) =>
    html`<div key=${each}><strong>${format(value)}</strong><small> ${short(each)}</small></div>`;
  return html`
    <div class="name">
      <b class="mono">${name}</b>${subjectLink(subject)}<span class="end">${badge(`last ${window}`)}</span>
    </div>
    <div class="totals">${Object.entries(values).map(total)}</div>
    <${Chart} label="${name} of ${subject} over time" ...${{ times, step, layers, describe, format }} />`;
}

export const statList = {
  route: "stats",
  noun: "statistic",
  class: "grid",
  empty: html`
    <${Empty} title="No statistics yet" command=${FIRST_METRIC}>
      Declare them in the file that --app names, or send a metric:
    <//>`,
  row: statBlock,
};

export function StatsScreen() {
  return html`
    <${Heading} title="Statistics">Your own numbers for each subject, over their sliding windows.<//>
    <${List} title="Statistics" list=${statList} search="Search statistics and subjects"
             filters=${{ subject: "Subject" }} defaults=${{ limit: 12 }}>
      <${Choices} name="sort" label="Order" options=${[
        ["", "By name"],
        ["subject", "By subject"],
      ]} />
    <//>`;
}
