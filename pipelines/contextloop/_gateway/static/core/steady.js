// A page of a list whose rows keep their order while the reader is at them. Their contents go on changing.

import { queryOf } from "./api.js";
import { useLayoutEffect, useRef } from "./html.js";
import { cursors, formerCursor } from "./place.js";
import { useQuery } from "./query.js";

// While the order is held, this many rows may join the end of a full page, so that a new alarm still shows.
const EXTRA_ROWS = 3;

/** The pointer or the focus is on the rows, or the page is scrolled into them. */
function isInUse(element) {
  if (!element) return false;
  const { top, bottom } = element.getBoundingClientRect();
  return (
    element.matches(":hover") || element.querySelector("[data-row]:focus-within") !== null || (top < 0 && bottom > 0)
  );
}

/** The rows in their old order, each as it is now. One that has left the page is `gone`, unless that is in doubt. */
function inOldOrder(shown, fresh, inDoubt) {
  const known = new Map(fresh.map((row) => [row.key, row]));
  return shown.map((row) => known.get(row.key) ?? (inDoubt ? row : { ...row, gone: true }));
}

/** The rows that are not among the others. */
function without(rows, others) {
  const keys = new Set(others.map((row) => row.key));
  return rows.filter((row) => !keys.has(row.key));
}

/**
 * Gives the `page` to show in the element that gets `ref`. `behind` says that the true order is another by now, and
 * `catchUp` takes it.
 */
export function useSteadyPage(route, params) {
  const [ref, memory, url] = [useRef(), useRef({}), route + queryOf(params)];
  useLayoutEffect(() => () => cursors.delete(url), [url]);
  // `shown` is the page on the screen. Before there is one, `former` is where it began when the reader left it.
  if (memory.current.url !== url) memory.current = { url, shown: null, former: formerCursor(url) };
  const { shown, former } = memory.current;
  const isHeld = shown?.rows.length > 0 && isInUse(ref.current);

  const top = useQuery(route, params);
  // New rows push the held ones off the page, so these are also read from where they begin.
  const isPushed = isHeld && top.data && without(shown.rows, top.data.rows).length > 0;
  const place = former ? { cursor: former } : isPushed && { cursor: shown.here, limit: 2 * params.limit };
  const from = useQuery(place ? route : null, { ...params, ...place });

  const catchUp = () => (memory.current.shown = null);
  const result = { ref, catchUp, error: top.error, loading: top.loading };
  if (former && (top.loading || from.loading)) return result;
  if (top.loading || !top.data) return { ...result, page: top.data };

  let page = former && from.data?.rows.length ? from.data : top.data;
  if (isHeld) {
    const kept = inOldOrder(shown.rows, [...(from.data?.rows ?? []), ...top.data.rows], from.loading);
    page = { ...shown, rows: [...kept, ...without(top.data.rows, kept)].slice(0, params.limit + EXTRA_ROWS) };
  }
  const behind = page.rows.some((row, index) => row.key !== top.data.rows[index]?.key);
  page = behind ? { ...page, total: top.data.total, indexing: top.data.indexing } : top.data;
  memory.current = { url, shown: page };
  cursors.set(url, page.here);
  return { ...result, page, behind };
}
