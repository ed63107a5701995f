// Whether advice helps: the runs that got it against those that were held out, with intervals.

import { changed, href, inScope } from "../core/address.js";
import { day, instant, number, percent } from "../core/format.js";
import { html } from "../core/html.js";
import { now } from "../core/live.js";
import { useQuery } from "../core/query.js";
import { Answer, Card, Choices, Empty, Heading, badge } from "../parts/basics.js";

const DAY_MS = 86_400_000;
const PERIOD_DAYS = { day: 1, week: 7 };

const fixed = (digits) => (value) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

// `better` is the finding that speaks for advice. Tokens are its price, which is neither good nor bad news.
const MEASURES = {
  calls: { label: "Calls", better: "lower", format: fixed(2) },
  failed_calls: { label: "Failed calls", better: "lower", format: fixed(2) },
  success: { label: "Success", better: "higher", format: percent, change: (share) => `${fixed(1)(share * 100)} pt` },
  blocked_calls: { label: "Blocked calls", format: fixed(2) },
  tokens: { label: "Tokens of context", format: fixed(1) },
};

/** The interval on a line whose middle is no difference. */
function interval({ low, high, difference }, tone) {
  const at = (value) => `${50 + (46 * value) / (Math.max(-low, high) || 1)}%`;
  return html`
    <svg class="interval ${tone}" aria-hidden="true">
      <line class="zero" x1="50%" x2="50%" y1="0" y2="100%" />
      <line x1=${at(low)} x2=${at(high)} y1="50%" y2="50%" /><circle cx=${at(difference)} cy="50%" r="4" />
    </svg>`;
}

function measureRow(row) {
  const { label, better, format, change = format } = MEASURES[row.measure];
  const mean = (value) => (value === null ? "–" : format(value));
  const signed = (value) => `${value < 0 ? "−" : "+"}${change(Math.abs(value))}`;
  const isClear = row.finding === "lower" || row.finding === "higher";
  const tone = !isClear ? "faint" : !better ? "accent" : row.finding === better ? "good" : "bad";
  const isKnown = row.difference !== null;
  return html`
    <tr key=${row.measure}>
      <th scope="row" class="main">${label}</th>
      <td class="figure" data-label="Advised">${mean(row.advised)}</td>
      <td class="figure" data-label="Held out">${mean(row.held_out)}</td>
      <td class="time strong" data-label="Difference">${isKnown ? signed(row.difference) : "–"}</td>
      <td class="spark">${isKnown && interval(row, tone)}</td>
      <td class="range" data-label="95% interval">${isKnown ? `${signed(row.low)} to ${signed(row.high)}` : "–"}</td>
      <td class="range" data-label="With advice">${badge(row.finding, tone)}</td>
    </tr>`;
}

/** The filters for the runs of one comparison. */
function runsOf(group, { by, days, scope }) {
  if (Object.hasOwn(PERIOD_DAYS, by))
    return { scope, since: instant(group), until: instant(Date.parse(group) + PERIOD_DAYS[by] * DAY_MS) };
  return { ...(by === "scope" ? inScope(group) : { scope }), since: instant(day(now() - (days - 1) * DAY_MS)) };
}

function Comparison({ comparison: { group, holdout, advised_runs, held_out_runs, measures }, request }) {
  const arm = (name, runs, label) =>
    html`<a href=${href("runs", { arm: name, ...runsOf(group, request) })}>${number(runs)} ${label}</a>`;
  const title = `${group ?? (request.by === "scope" ? "No scope" : "All runs")}, with ${percent(holdout)} held out`;
  const heading = (label, name) => html`<th scope="col" class=${name}>${label}</th>`;
  return html`
    <${Card} title=${title}
             aside=${[arm("advised", advised_runs, "advised"), arm("held_out", held_out_runs, "held out")]}>
      <table class="list">
        <thead>
          <tr>
            ${heading("For each run", "main")}
            ${heading("Advised", "figure")}
            ${heading("Held out", "figure")}
            ${heading("Difference", "time")}
            <td class="spark" />${heading("95% interval", "range")}${heading("With advice", "range")}
          </tr>
        </thead>
        <tbody>${measures.map(measureRow)}</tbody>
      </table>
    <//>`;
}

export function ImpactScreen({ params }) {
  const request = { days: params.days || "30", by: params.by || "all", scope: params.scope };
  const query = useQuery("impact", request);
  const choices = html`
    <div class="buttons">
      <${Choices} name="days" label="Days" chosen=${request.days}
                  options=${[7, 30, 90].map((days) => [days, `${days} days`])} />
      <${Choices} name="by" label="Group" chosen=${request.by}
                  options=${[
                    ["all", "Together"],
                    ["scope", "By scope"],
                    ["week", "By week"],
                    ["day", "By day"],
                  ]} />
    </div>`;
  const none = html`
    <${Card}>
      <${Empty} title="No run has had a holdout in these days" command="contextloop.connect(holdout=0.1)">
        Hold a share of your runs out from learned advice, and they are compared with the rest here.
      <//>
    <//>`;
  const cards = ({ comparisons }) =>
    comparisons.length
      ? comparisons.map(
          (each) =>
            html`<${Comparison} key=${`${each.group} ${each.holdout}`} comparison=${each} request=${request} />`,
        )
      : none;
  return html`
    <${Heading} title="Impact" aside=${choices}>
      Runs that got learned advice, against those that were held out. An interval needs 30 runs in each arm.
      ${request.scope && html` <a class="chip" href=${changed({ scope: null })}>Scope ${request.scope}</a>`}
    <//>
    <${Answer} of=${query.loading ? {} : query}>${cards}<//>`;
}
