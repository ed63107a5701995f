// The address, `#/section/name?parameters`, which holds the screen with its search, filters and page.

import { queryOf } from "./api.js";
import { redraw } from "./html.js";

/** `params` has text for each parameter, or a list for one that is repeated. */
export function address() {
  const [, section, name, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  const params = Object.create(null);
  for (const [key, value] of new URLSearchParams(query))
    params[key] = key in params ? [params[key], value].flat() : value;
  return { section, name: decode(name), params };
}

/** Unlike `decodeURIComponent`, this takes a `%` that starts no escape as itself. */
function decode(text) {
  return new URLSearchParams(`name=${text.replace(/[+&]/g, encodeURIComponent)}`).get("name");
}

export const href = (section, params = {}, name = "") =>
  `#/${section}${name && `/${encodeURIComponent(name)}`}${queryOf(params)}`;

/** This screen with some parameters changed. Any change but that of the page leads to the first page. */
export function changed(changes) {
  const { section, name, params } = address();
  return href(section, { ...params, cursor: null, ...changes }, name);
}

/** Goes there with no new entry in the history. */
export function replace(hash) {
  history.replaceState(history.state, "", hash);
  redraw();
}

/** The filter of a list that keeps one scope, or else only what has none. */
export const inScope = (scope) => (scope ? { scope } : { unscoped: true });

export const subjectHref = (subject) => href("subjects", {}, subject);
export const incidentHref = ({ subject, id, opened }) => href("incidents", { id, opened }, subject);

export const toolHref = ({ tool, scope, is_dependency }, window) =>
  href("tools", { scope, dependency: is_dependency || null, window }, tool);
