// Keeps the reader's place: across Back and reload, and while the screen changes under the pointer or the focus.

import { address } from "./address.js";
import { redraw } from "./html.js";
import { isLoading } from "./query.js";

const ROW = "[data-row]";
const screenOf = ({ section, name, params }) => JSON.stringify([section, name, params.id, params.opened]);

/** For each list on the screen, by its request, the cursor of the first row that it shows. */
export const cursors = new Map();

let entry, screen, wanted;

/** Where a list began when the reader left this entry of the history, while the way back there is not done. */
export const formerCursor = (url) => (wanted?.scroll ? wanted.cursors[url] : undefined);

function leave() {
  const focus = document.querySelector(`${ROW} a:focus-visible`)?.getAttribute("href");
  const place = wanted ?? { scroll: scrollY, cursors: Object.fromEntries(cursors), focus };
  sessionStorage.setItem(entry, JSON.stringify(place));
}

function arrive() {
  if (!history.state) history.replaceState(`contextloop.place.${Math.random()}`, "");
  const before = screen;
  [entry, screen] = [history.state, screenOf(address())];
  wanted = JSON.parse(sessionStorage.getItem(entry));
  if (screen === before) return;
  document.body.style.minHeight = "";
  scrollTo(0, 0);
  if (before) document.querySelector("main")?.focus({ preventScroll: true });
}

export function keepPlace() {
  history.scrollRestoration = "manual";
  addEventListener("pagehide", leave);
  addEventListener("hashchange", () => {
    leave();
    arrive();
    redraw();
  });
  for (const type of ["wheel", "touchmove", "keydown"])
    addEventListener(type, () => (wanted = null), { passive: true });
  arrive();
}

/** Runs `render`, and then scrolls so that the reader is where they were. */
export function inPlace(render) {
  const row = document.querySelector(`${ROW}:hover`) ?? document.querySelector(`${ROW}:focus-within`);
  const top = row?.getBoundingClientRect().top;
  propUp(row);
  render();
  if (wanted) return goBack();
  const moved = row?.isConnected ? row.getBoundingClientRect().top - top : 0;
  if (Math.abs(moved) < 1) return;
  // A page that fits the window could not scroll.
  document.body.style.minHeight = `${scrollY + moved + innerHeight}px`;
  scrollBy(0, moved);
}

/** The cards before the row may not shrink, since the top of the page leaves no room to scroll back. */
function propUp(row) {
  const cards = [...document.querySelectorAll("main .card")];
  const before = cards.slice(0, Math.max(0, cards.indexOf(row?.closest(".card"))));
  const heights = before.map((card) => `${card.getBoundingClientRect().height}px`);
  cards.forEach((card, index) => (card.style.minHeight = heights[index] ?? ""));
}

function goBack() {
  scrollTo(0, wanted.scroll);
  if (isLoading()) return;
  const links = [...document.querySelectorAll(`${ROW} a`)];
  links.find((link) => link.getAttribute("href") === wanted.focus)?.focus({ preventScroll: true });
  wanted = null;
}
