// Requests to the gateway, and the session. The token lasts as long as the tab, and is sent only as a header.

import { redraw } from "./html.js";

const TOKEN = "contextloop.token";
const TIMEOUT_MS = 20_000;
const NO_ANSWER = "The gateway does not answer.";

export const session = { signedOut: false, refused: false };

/** The gateway has understood the request and said no, so asking again will not help. */
export class Refusal extends Error {}

export function signIn(token) {
  sessionStorage.setItem(TOKEN, token);
  Object.assign(session, { signedOut: false, refused: false });
  redraw();
}

export function signOut(refused = false) {
  sessionStorage.clear();
  Object.assign(session, { signedOut: true, refused });
  redraw();
}

/** A query string. A list repeats its name, and what is empty is left out. */
export function queryOf(params) {
  const pairs = Object.entries(params).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return query && `?${query}`;
}

/** The response, once it is known to be a success. */
export async function open(url, options) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (response.ok) return response;
  if (response.status === 401 && !session.signedOut) signOut(token !== null);
  // A proxy's own error page is not JSON.
  const { error } = await response.json().catch(() => ({}));
  throw new (response.status < 500 ? Refusal : Error)(error ?? `The gateway answered ${response.status}.`);
}

async function request(url, options, signals) {
  const response = await open(url, {
    ...options,
    signal: AbortSignal.any([...signals, AbortSignal.timeout(TIMEOUT_MS)]),
  });
  return response.json().catch(() => {
    throw new Error(NO_ANSWER);
  });
}

export const get = (url, signal) => request(url, {}, [signal]);

export const post = (url, body) =>
  request(url, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }, []);
