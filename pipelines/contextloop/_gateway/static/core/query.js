// Answers of the gateway that are kept current for as long as a component shows them.

import { Refusal, get, queryOf } from "./api.js";
import { useLayoutEffect, useState } from "./html.js";

// The passing of time alone moves windows and states.
const REFRESH_MS = 5000;
const LATE_MS = 5000;
// A request rests for this many times as long as it took, so that a busy gateway is asked less often.
const REST = 3;
// This route reads a run's receipts from Kafka, which can take long. It is never late, and its rest has no limit.
const SLOW = "why";

// What must have changed for a route to be read before its time. Any other route goes by the subjects.
const SOURCES = {
  me: [],
  why: [],
  overview: ["subjects", "tools", "playbooks"],
  tools: ["tools"],
  tool: ["tools", "playbooks"],
  "incident-kinds": ["tools"],
  playbooks: ["playbooks"],
  advice: ["playbooks"],
  impact: ["playbooks"],
  stats: ["stats"],
};

const queries = new Set();

class Query {
  answer = null;
  began = null;
  ended = 0;
  rest = 0;
  outdated = false;
  stop = new AbortController();

  constructor(route, url, show) {
    Object.assign(this, { route, url, show });
  }

  async load() {
    if (this.began !== null) return;
    [this.began, this.outdated] = [performance.now(), false];
    const answer = await get(this.url, this.stop.signal).then(
      (data) => ({ data }),
      (error) => ({ error, data: error instanceof Refusal ? undefined : this.answer?.data }),
    );
    if (this.stop.signal.aborted) return;
    this.ended = performance.now();
    this.rest = Math.min(this.route === SLOW ? Infinity : REFRESH_MS, REST * (this.ended - this.began));
    this.began = null;
    this.answer = answer;
    this.outdated ||= Boolean(answer.data?.indexing || this.failure);
    this.show(this.answer);
  }

  get failure() {
    const error = this.answer?.error;
    return error instanceof Refusal ? undefined : error;
  }

  onBeat(changed, missedSome) {
    this.outdated ||= missedSome || (SOURCES[this.route] ?? ["subjects"]).some((name) => changed.includes(name));
    if (performance.now() - this.ended >= Math.max(this.rest, this.outdated ? 0 : REFRESH_MS)) this.load();
  }
}

/**
 * `{data, params, error, loading}` for a route, or nothing if `route` is null. While `loading`, `data` is still the
 * answer to the `params` before. After an error that may pass, it is the last good answer.
 */
export function useQuery(route, params = {}) {
  const url = route && `${route === "impact" ? "v1" : "private"}/${route}${queryOf(params)}`;
  const [answer, show] = useState({});
  useLayoutEffect(() => {
    if (!url) return show({});
    const query = new Query(route, url, (answer) => show({ ...answer, url, params }));
    queries.add(query);
    query.load();
    return () => {
      queries.delete(query);
      query.stop.abort();
    };
  }, [url]);
  return url ? { ...answer, loading: answer.url !== url } : {};
}

export const onBeat = ({ changed }, missedSome) => queries.forEach((query) => query.onBeat(changed, missedSome));
export const reloadAll = () => queries.forEach((query) => query.load());
export const isLoading = () => [...queries].some((query) => !query.answer);

/** Why something on the screen is not current, if that is so. */
export function trouble() {
  for (const { failure, began, route } of queries) {
    if (failure) return failure.message;
    if (began !== null && route !== SLOW && performance.now() - began > LATE_MS)
      return "The gateway is slow to answer.";
  }
  return null;
}
