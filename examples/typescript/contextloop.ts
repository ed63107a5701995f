// A client of the gateway with no dependencies. Copy it, or generate a fuller one from /openapi.json.

export type Event = { type: string; subject: string; payload?: unknown; about?: string[]; scope?: string };
export type Context = { subject: string; text: string; status: "fresh" | "stale" | "loading" | "empty" };
export type Verdict = { action: "allow" | "warn" | "block"; reason: string | null };

export class ContextLoop {
  /** Names the last write, so that a read sees it on any replica of the gateway. */
  #after = "";

  constructor(
    private readonly url = process.env.CONTEXTLOOP_URL ?? "http://127.0.0.1:8080",
    private readonly token = process.env.CONTEXTLOOP_TOKEN,
  ) {}

  /** Resolves once Kafka has stored the events. */
  async emit(...events: Event[]): Promise<void> {
    this.#after = (await this.#json<{ after: string }>("events", events)).after;
  }

  context(subject: string): Promise<Context> {
    return this.#json(`context/${encodeURIComponent(subject)}?after=${this.#after}`);
  }

  check(subject: string, tool: string, args: unknown): Promise<Verdict> {
    return this.#json(`check?after=${this.#after}`, { subject, tool, arguments: args });
  }

  /** The subject's context now, and again whenever it changes. */
  async *watch(subject: string): AsyncGenerator<Context> {
    const response = await this.#request(`watch?${new URLSearchParams({ subject })}`);
    let rest = "";
    for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
      const frames = (rest + text).split("\n\n");
      rest = frames.pop()!;
      for (const frame of frames) if (frame.startsWith("data: ")) yield JSON.parse(frame.slice(6));
    }
  }

  async #json<T>(path: string, body?: unknown): Promise<T> {
    return (await (await this.#request(path, body)).json()) as T;
  }

  async #request(path: string, body?: unknown): Promise<Response> {
    const response = await fetch(`${this.url}/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(this.token && { Authorization: `Bearer ${this.token}` }) },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`the gateway answered ${response.status}: ${await response.text()}`);
    return response;
  }
}
