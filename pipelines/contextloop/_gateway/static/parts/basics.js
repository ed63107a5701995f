// The small parts that every screen is made of.

import { address, changed, subjectHref, toolHref } from "../core/address.js";
import { ago, dated } from "../core/format.js";
import { html, useLayoutEffect } from "../core/html.js";
import { now } from "../core/live.js";

export function useTitle(title) {
  useLayoutEffect(() => {
    document.title = `${title} · contextloop`;
  }, [title]);
}

/** `tab` is the tab's title, where that should say more than the heading. */
export function Heading({ title, tab, beside, aside, children }) {
  useTitle(tab ?? title);
  return html`
    <div class="heading">
      <div><div class="name"><h1>${title}</h1>${beside}</div>${children && html`<p>${children}</p>`}</div>
      ${aside}
    </div>`;
}

export function Card({ title, aside, children }) {
  return html`
    <section class="card" aria-label=${title}>
      ${title && html`<header><h2>${title}</h2>${aside}</header>`}${children}
    </section>`;
}

export function Empty({ title, command, children }) {
  return html`
    <div class="empty"><strong>${title}</strong><p>${children}</p>${command && html`<pre>${command}</pre>`}</div>`;
}

/** Shows what the function in it makes of a query's data, or else why there is none. */
export function Answer({ of: { data, error }, children }) {
  if (data) return children(data);
  if (!error) return html`<p class="waiting">Loading…</p>`;
  return html`<div class="empty" role="alert"><strong>This cannot be shown</strong><p>${error.message}</p></div>`;
}

/** A figure that leads to what it counts. */
export function Tile({ label, value, tone, href, children }) {
  return html`
    <div class="card tile" role="group" aria-label=${label}>
      <a href=${href}><span>${label}</span><strong class=${tone || undefined}>${value}</strong></a>
      <small>${children}</small>
    </div>`;
}

/** Links that set one parameter of the address. `options` has pairs of a value and its label. */
export function Choices({ name, label, options, chosen = address().params[name] ?? "" }) {
  const link = ([value, text]) =>
    html`<a href=${changed({ [name]: value })} aria-current=${String(value) === String(chosen)}>${text}</a>`;
  return html`<div class="choices" role="group" aria-label=${label}>${options.map(link)}</div>`;
}

export const badge = (text, tone = "plain") => text && html`<span class="badge ${tone}">${text}</span>`;
export const when = (time) => html`<time datetime=${time} title=${dated(time)}>${ago(time, now())}</time>`;
export const subjectLink = (subject) => html`<a class="mono" href=${subjectHref(subject)}>${subject}</a>`;
export const toolLink = (tool, scope) => html`<a class="mono" href=${toolHref({ tool, scope })}>${tool}</a>`;
export const separated = (parts, by = " · ") =>
  parts.filter(Boolean).flatMap((part, index) => (index ? [by, part] : [part]));

export function meter(share, tone) {
  return html`<span class="meter ${tone}" aria-hidden="true"><span style=${{ width: `${share * 100}%` }} /></span>`;
}

/** Pairs of a name and a value. A pair with no value is left out. */
export function facts(pairs) {
  const pair = ([name, value]) => html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`;
  return html`<dl class="facts">${pairs.filter(([, value]) => value).map(pair)}</dl>`;
}
