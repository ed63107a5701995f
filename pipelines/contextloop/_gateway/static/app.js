// The console's root: it signs the reader in, and shows the screen that the address names.

import { address } from "./core/address.js";
import { session } from "./core/api.js";
import { html, onRedraw, useErrorBoundary, useLayoutEffect, useState } from "./core/html.js";
import { listen } from "./core/live.js";
import { inPlace, keepPlace } from "./core/place.js";
import { onBeat, useQuery } from "./core/query.js";
import { Answer, Card, Empty, Heading } from "./parts/basics.js";
import { Bar, Notice } from "./parts/frame.js";
import { AdviceScreen } from "./screens/advice.js";
import { GuardScreen } from "./screens/guard.js";
import { ImpactScreen } from "./screens/impact.js";
import { IncidentScreen } from "./screens/incident.js";
import { IncidentsScreen, KindsScreen } from "./screens/incidents.js";
import { OverviewScreen } from "./screens/overview.js";
import { PlaybooksScreen } from "./screens/playbooks.js";
import { RunsScreen } from "./screens/runs.js";
import { SearchScreen } from "./screens/search.js";
import { SignInScreen } from "./screens/sign-in.js";
import { StatsScreen } from "./screens/stats.js";
import { SubjectScreen } from "./screens/subject.js";
import { SubjectsScreen } from "./screens/subjects.js";
import { ToolScreen } from "./screens/tool.js";
import { ToolsScreen } from "./screens/tools.js";
import { options, render } from "./vendor/preact.js";

// Each section's screen, and that for one thing of the section.
const SCREENS = new Map([
  ["", [OverviewScreen]],
  ["tools", [ToolsScreen, ToolScreen]],
  ["incidents", [IncidentsScreen, IncidentScreen]],
  ["incident-kinds", [KindsScreen]],
  ["runs", [RunsScreen]],
  ["subjects", [SubjectsScreen, SubjectScreen]],
  ["playbooks", [PlaybooksScreen]],
  ["advice", [AdviceScreen]],
  ["guard", [GuardScreen]],
  ["impact", [ImpactScreen]],
  ["stats", [StatsScreen]],
  ["search", [SearchScreen]],
]);

function DeadEnd({ title, children }) {
  return html`
    <${Heading} title=${title} />
    <${Card}><${Empty} title=${children}><a href="#/">Go to the overview</a><//><//>`;
}

function Screen({ section, name, params, me }) {
  const [error] = useErrorBoundary((thrown) => reportError(thrown));
  const Chosen = SCREENS.get(section)?.[name ? 1 : 0];
  if (error) return html`<${DeadEnd} title="This screen has failed">${String(error)}<//>`;
  if (!Chosen) return html`<${DeadEnd} title="No such page">The console has nothing at this address.<//>`;
  return html`<${Chosen} name=${name} params=${params} me=${me} />`;
}

function Console() {
  useLayoutEffect(() => listen(onBeat), []);
  const [me, at] = [useQuery("me"), address()];
  return html`
    <${Bar} me=${me.data} at=${at} />
    <main tabindex="-1">
      <${Answer} of=${me}>${(data) => html`<${Screen} key=${`${at.section}/${at.name}`} ...${at} me=${data} />`}<//>
    </main>
    <${Notice} />`;
}

function App() {
  const [, update] = useState();
  useLayoutEffect(() => onRedraw(() => update({})), []);
  return session.signedOut ? html`<${SignInScreen} />` : html`<${Console} />`;
}

options.debounceRendering = (flush) => queueMicrotask(() => inPlace(flush));
keepPlace();
render(html`<${App} />`, document.querySelector("#console"));
