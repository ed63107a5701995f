// One search through every list.

import { html } from "../core/html.js";
import { Heading } from "../parts/basics.js";
import { Panel, SearchBox } from "../parts/list.js";
import { adviceList } from "./advice.js";
import { incidentBlocks } from "./incidents.js";
import { playbookList } from "./playbooks.js";
import { shortRunList } from "./runs.js";
import { subjectList } from "./subjects.js";
import { toolList } from "./tools.js";

export function SearchScreen({ params: { q } }) {
  const none = html`<p class="row faint">No match.</p>`;
  const panel = (title, list, limit) =>
    html`<${Panel} title=${title} list=${list} params=${{ q }} limit=${limit} empty=${none} />`;
  return html`
    <${Heading} title="Search" tab=${q ? `Search for ${q}` : "Search"}
                aside=${html`<${SearchBox} label="Search again" />`}>
      Any part of a name, goal, tool or error, in any letter case.
    <//>
    <div class="columns">
      <div class="stack">
        ${panel("Runs", shortRunList, 5)}${panel("Tools", toolList("24h"), 5)}${panel("Subjects", subjectList, 5)}
      </div>
      <div class="stack">
        ${panel("Incidents", incidentBlocks, 3)}
        ${panel("Playbooks", playbookList, 3)}
        ${panel("Advice", adviceList(), 3)}
      </div>
    </div>`;
}
