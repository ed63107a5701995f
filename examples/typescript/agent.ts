// One run hits a failure. Another run, on the same instance, is told before it makes the same call.
// With `contextloop dev` running: npm install && npm start

import { ContextLoop } from "./contextloop.js";

const loop = new ContextLoop();
const id = Date.now().toString(36);
const [instance, first, second] = [`instance/i-${id}`, `run/first-${id}`, `run/second-${id}`];
const args = { size: "xl" };

await loop.emit(
  { type: "run_started", subject: first, about: [instance] },
  { type: "run_started", subject: second, about: [instance] },
);
await loop.emit({
  type: "tool_call",
  subject: first,
  about: [instance],
  payload: { tool: "scale_up", arguments: args, ok: false, error: "already at maximum size" },
});

for await (const context of loop.watch(second)) {
  if (context.text.includes("FAILED")) {
    console.log(`The second run is pushed:\n${context.text}\n`);
    break;
  }
}

for (const run of [first, second]) {
  const verdict = await loop.check(run, "scale_up", args);
  console.log(`${run}: ${verdict.action}: ${verdict.reason}`);
}
