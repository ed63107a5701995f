// Lists, which the gateway searches, filters, sorts and pages.
//
// A list is described by `{route, noun, empty}`, and either `columns` for a table or `row` for a block of its own.
// A column is `{label, cell, sort, class}`, where `sort` is the order that its heading gives first.

import { address, changed, href, replace } from "../core/address.js";
import { count, dated, number } from "../core/format.js";
import { html, redraw, useLayoutEffect, useRef, useState } from "../core/html.js";
import { useSteadyPage } from "../core/steady.js";
import { Answer, Card, Empty } from "./basics.js";

const PAGE_ROWS = 50;
const TYPING_MS = 150;
const GONE = "This row has left the page, and is shown as it last was.";

/** A click anywhere on a row of a table follows its first link, unless it was to select text. */
function openRow(event) {
  if (!event.target.closest("a, button") && getSelection().isCollapsed) event.currentTarget.querySelector("a")?.click();
}

const rowProps = (row) => ({ key: row.key, "data-row": row.gone ? "gone" : "", title: row.gone ? GONE : undefined });

export const blocks = (rows, draw) =>
  rows.map((row) => html`<article class="row" ...${rowProps(row)}>${draw(row)}</article>`);

function heading({ label, sort, class: name }, order) {
  if (!sort || !order) return html`<th scope="col" class=${name}>${label}</th>`;
  const isChosen = order.replace("-", "") === sort.replace("-", "");
  const isDescending = order.startsWith("-");
  const next = isChosen ? (isDescending ? order.slice(1) : `-${order}`) : sort;
  return html`
    <th scope="col" class=${name} aria-sort=${isChosen ? (isDescending ? "descending" : "ascending") : undefined}>
      <a href=${changed({ sort: next })}>${label}</a>
    </th>`;
}

function Rows({ list, rows, order }) {
  if (list.row) return html`<div class=${list.class}>${blocks(rows, list.row)}</div>`;
  const cell = (row, column) => html`<td class=${column.class} data-label=${column.label}>${column.cell(row)}</td>`;
  return html`
    <table class="list">
      <thead><tr>${list.columns.map((column) => heading(column, order))}</tr></thead>
      <tbody>
        ${rows.map((row) => html`
          <tr ...${rowProps(row)} onClick=${openRow}>${list.columns.map((column) => cell(row, column))}</tr>`)}
      </tbody>
    </table>`;
}

function Body({ list, steady: { ref, page, error, loading }, order, empty, children }) {
  const none = () => (page.indexing ? html`<p class="waiting">Nothing so far. Still indexing…</p>` : empty);
  return html`
    <div ref=${ref} aria-busy=${loading}>
      <${Answer} of=${{ data: page, error }}>
        ${({ rows }) => (rows.length ? html`<${Rows} list=${list} rows=${rows} order=${order} />` : none())}
      <//>
      ${children}
    </div>`;
}

/** Says that the rows are not all there is to see: their order is held, or the gateway has more to read. */
function Caveats({ steady: { behind, catchUp, page } }) {
  const update = () => {
    catchUp();
    redraw();
  };
  return html`
    ${page?.indexing > 0 && html`<small class="warn">Indexing ${number(page.indexing)} more</small>`}
    ${behind && html`
      <button class="pill" title="Rows hold still while you are at them" onClick=${update}>
        Order held · Update
      </button>`}`;
}

/** The first rows of a list, with a link to all of them. `section` is the list's screen, if not named as its route. */
export function Panel({
  title,
  list,
  params = {},
  limit = 5,
  section = list.route,
  empty = list.empty,
  aside,
  optional,
}) {
  const steady = useSteadyPage(list.route, { ...params, limit });
  const total = steady.page?.total;
  if (optional && !steady.page?.rows.length && !steady.error) return null;
  const all =
    total > 0 &&
    html`<a href=${href(section, params)} aria-label="See all ${number(total)}: ${title}">See all ${number(total)}</a>`;
  return html`
    <${Card} title=${title} aside=${html`<${Caveats} steady=${steady} />${aside}${all}`}>
      <${Body} list=${list} steady=${steady} empty=${empty} />
    <//>`;
}

export function SearchBox({ label }) {
  const wanted = String(address().params.q ?? "");
  const [typed, setTyped] = useState(null);
  useLayoutEffect(() => {
    if (typed === null) return;
    const { hash } = location;
    const timer = setTimeout(() => {
      if (location.hash === hash) replace(changed({ q: typed }));
      setTyped(null);
    }, TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return html`
    <input type="search" aria-label=${label} placeholder=${label} maxlength="256" autocomplete="off" spellcheck=${false}
           value=${typed ?? wanted} onInput=${(event) => setTyped(event.target.value)} />`;
}

/** The filters that came by a link, each with a way to take it off. */
function Chips({ filters, params }) {
  const chip = ([name, label]) => {
    const value = [params[name]].flat().join(", ");
    const isTime = (name === "since" || name === "until") && !Number.isNaN(Date.parse(value));
    const text = value === "true" ? label : `${label} ${isTime ? dated(value) : value}`;
    return html`
      <a class="chip" key=${name} href=${changed({ [name]: null })} aria-label="Remove the filter: ${text}">
        ${text}
      </a>`;
  };
  const chips = Object.entries(filters).filter(([name]) => params[name]);
  return chips.length > 0 && html`<div class="chips">${chips.map(chip)}</div>`;
}

function range({ page: { rows, offset, total }, behind }, noun) {
  if (behind || !rows.length || rows.length === total) return count(total, noun);
  return `${number(offset + 1)}–${number(offset + rows.length)} of ${count(total, noun)}`;
}

function Pager({ page, onTurn }) {
  const link = (cursor, text) =>
    html`<a class="button" href=${cursor ? changed({ cursor }) : undefined} onClick=${onTurn}>${text}</a>`;
  const isTurned = Boolean(address().params.cursor);
  return html`
    <nav class="pager" aria-label="Pages" hidden=${!page?.previous && !page?.next && !isTurned}>
      <a class="button" href=${isTurned ? changed({}) : undefined} onClick=${onTurn}>First</a>
      ${link(page?.previous, "Previous")}${link(page?.next, "Next")}
    </nav>`;
}

/**
 * A whole list, as the address asks for it. The children are its `Choices`, whose parameters `chosen` names, and
 * `filters` has a label for each other parameter that it takes. `defaults` stand where the address says nothing.
 */
export function List({ title, list, search, chosen = [], filters = {}, defaults = {}, children }) {
  const { section, params } = address();
  const labels = { scope: "Scope", unscoped: "No scope", ...filters };
  const narrowing = ["q", ...chosen, ...Object.keys(labels)].filter((name) => params[name]);
  const given = Object.fromEntries(
    [...narrowing, "sort", "cursor"].filter((name) => params[name]).map((name) => [name, params[name]]),
  );
  const request = { limit: PAGE_ROWS, ...defaults, ...given };
  const [steady, card] = [useSteadyPage(list.route, request), useRef()];
  const toTop = () => card.current.getBoundingClientRect().top < 0 && card.current.scrollIntoView();
  const isNarrowed = narrowing.some((name) => !(name in defaults)) || params.cursor;
  const noMatch = html`<${Empty} title="No match"><a href=${href(section)}>Clear the search and the filters</a><//>`;
  return html`
    <section class="card" aria-label=${title} ref=${card}>
      <div class="toolbar"><${SearchBox} label=${search} />${children}</div>
      <${Chips} filters=${labels} params=${params} />
      <header><h2>${steady.page && range(steady, list.noun)}</h2><${Caveats} steady=${steady} /></header>
      <${Body} list=${list} steady=${steady} order=${request.sort && String(request.sort)}
               empty=${isNarrowed ? noMatch : list.empty}>
        <${Pager} page=${steady.page} onTurn=${toTop} />
      <//>
    </section>`;
}
