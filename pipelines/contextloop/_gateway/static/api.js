// Reads the gateway. The token lasts as long as the tab, and is sent only as a header.

const TOKEN = "contextloop.token";

export class Unauthorized extends Error {}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

export async function get(path, query = {}) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const signal = AbortSignal.timeout(20_000);
  const response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, { headers, signal }).catch(() => {
    throw new Error("The gateway does not answer. What you see may be out of date.");
  });
  if (response.status === 401) throw new Unauthorized();
  const body = await response.json().catch(() => ({ error: `The gateway answered ${response.status}.` }));
  if (!response.ok) throw new Error(body.error);
  return body;
}
