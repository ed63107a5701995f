// Building blocks. Strings only ever become text nodes, so nothing in an event can be markup.

const SVG = "http://www.w3.org/2000/svg";

function build(create, selector, parts) {
  const [tag, ...classes] = selector.split(".");
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part instanceof Node || typeof part === "string") node.append(part);
    else if (part && typeof part === "object") {
      for (const [name, value] of Object.entries(part)) {
        if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
        else if (value != null && value !== false) node.setAttribute(name, value);
      }
    }
  }
  return node;
}

/** `h("a.big", {href}, "text", child)`. Parts that are null, false or a number are left out. */
export const h = (selector, ...parts) => build((tag) => document.createElement(tag), selector, parts);
export const svg = (selector, ...parts) => build((tag) => document.createElementNS(SVG, tag), selector, parts);

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const clock = (time) => `${new Date(time).toISOString().slice(11, 19)}Z`;
export const subjectHref = (subject) => `#/subjects/${encodeURIComponent(subject)}`;
export const subjectLink = (subject) => h("a.mono", { href: subjectHref(subject) }, subject);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

export function percent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

function since(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  return seconds < 10 ? "just now" : `${duration(seconds)} ago`;
}

export const ago = (time) => h("time.ago", { datetime: time, title: time }, since(time));

export function refreshTimes() {
  for (const node of document.querySelectorAll("time.ago")) node.textContent = since(node.dateTime);
}

export function card(title, aside, ...body) {
  return h("section.card", { "aria-label": title }, h("header", h("h2", title), aside), body);
}

export function empty(title, explanation, command) {
  return h("div.empty", h("strong", title), h("p", explanation), command && h("pre", command));
}

export function heading(title, ...explanation) {
  return h("div.heading", h("h1", title), h("p", explanation));
}

/** Says that a list was cut short. */
export function more(shown, total) {
  return total > shown && h("p.more", `Showing ${number(shown)} of ${number(total)}`);
}

const toggled = new Map();

/** A `details` element that stays as the reader left it when the page is drawn again. */
export function folding(key, summary, body, open = false) {
  const remember = (event) => toggled.set(key, !event.currentTarget.parentNode.open);
  return h("details", { open: toggled.get(key) ?? open }, h("summary", { onclick: remember }, summary), body);
}
