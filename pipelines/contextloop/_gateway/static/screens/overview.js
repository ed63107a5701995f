// The first screen: the whole fleet's totals and its tools, with the incidents, fixes and failed runs beside them.

import { href } from "../core/address.js";
import { count, number, percent } from "../core/format.js";
import { html } from "../core/html.js";
import { useQuery } from "../core/query.js";
import { Answer, Empty, Tile, separated, useTitle } from "../parts/basics.js";
import { Panel } from "../parts/list.js";
import { incidentBlocks } from "./incidents.js";
import { playbookList } from "./playbooks.js";
import { shortRunList } from "./runs.js";
import { TROUBLES, WINDOWS, WindowChoices, toneOf, toolList, windowIn, windowStart } from "./tools.js";

/** Pairs of a state of trouble and the number of tools in it, worst first. */
const troublesOf = ({ states }) => TROUBLES.filter((state) => states[state]).map((state) => [state, states[state]]);
const sum = (pairs) => pairs.reduce((total, [, tools]) => total + tools, 0);

function Tiles({ overview: { tools, incidents, runs }, window }) {
  const [troubles, since] = [troublesOf(tools), windowStart(window)];
  const states = troubles.map(([state]) => state);
  const tone = ["bad", "warn"].find((each) => states.some((state) => toneOf(state) === each));
  const link = (text, section, params) => html`<a href=${href(section, params)}>${text}</a>`;
  return html`
    <div class="tiles">
      <${Tile} label="Tools in trouble" value=${number(sum(troubles))} tone=${tone}
               href=${href("tools", { state: states, window })}>
        ${separated(
          troubles.map(([state, tools]) => link(`${number(tools)} ${state}`, "tools", { state, window })),
          ", ",
        )}
        ${troubles.length ? ", of " : "of "}${link(count(tools.total, "tool"), "tools", { window })}
      <//>
      <${Tile} label="Calls, ${WINDOWS.get(window).span}" value=${number(tools.calls)} href=${href("runs", { since })}>
        ${link(`${number(tools.blocked)} stopped by the guard`, "guard", { action: "block", since })}
      <//>
      <${Tile} label="Failure rate" value=${tools.calls ? percent(tools.failures / tools.calls) : "–"}
               href=${href("runs", { failures: true, since })}>
        ${count(tools.failures, "failed call")}
      <//>
      <${Tile} label="Open incidents" value=${number(incidents.open)} tone=${incidents.open && "warn"}
               href=${href("incidents", { state: "open" })}>
        of ${link(count(incidents.total, "incident"), "incidents")}
      <//>
      <${Tile} label="Failed runs" value=${number(runs.failed)} href=${href("runs", { outcome: "failed" })}>
        of ${link(count(runs.total, "run"), "runs")}, ${link(`${number(runs.open)} open`, "runs", { outcome: "open" })}
      <//>
    </div>`;
}

function Fleet({ overview, window }) {
  const none = (title, text) => html`<${Empty} title=${title}>${text}<//>`;
  return html`
    <${Tiles} overview=${overview} window=${window} />
    <div class="columns">
      <div class="stack">
        <${Panel} title="Tools" list=${toolList(window)} params=${{ window }} limit=${10}
                  aside=${html`<${WindowChoices} chosen=${window} />`} />
        <${Panel} title="Dependencies" list=${toolList(window, "service")} params=${{ window, dependencies: true }}
                  optional />
        <${Panel} title="Latest runs with a failed call" list=${shortRunList}
                  params=${{ failures: true, sort: "-updated" }} optional />
      </div>
      <div class="stack">
        <${Panel} title="Open incidents" list=${incidentBlocks} params=${{ state: "open" }} limit=${4}
                  empty=${none("None open", "Incidents come from Alertmanager, or from your own events.")} />
        <${Panel} title="What fixed it" list=${playbookList} params=${{ fixed: true }} limit=${3}
                  empty=${none("No fixes yet", "One is learned when a call fails, and later succeeds.")} />
      </div>
    </div>`;
}

export function OverviewScreen({ params }) {
  const asked = windowIn(params);
  const recent = useQuery("overview", { window: asked ?? "5m" });
  // A quiet fleet, or an old log that was imported, would otherwise be a screen of zeros.
  const isQuiet = !asked && !recent.loading && recent.data?.tools.total > 0 && recent.data.tools.calls === 0;
  const earlier = useQuery(isQuiet ? "overview" : null, { window: "last100" });
  const query = earlier.data ? earlier : recent;
  const troubled = query.data ? sum(troublesOf(query.data.tools)) : 0;
  useTitle(troubled ? `${count(troubled, "tool")} in trouble` : "Overview");
  return html`
    <h1 class="unseen">Overview</h1>
    <${Answer} of=${query}>${(overview) => html`<${Fleet} overview=${overview} window=${query.params.window} />`}<//>`;
}
