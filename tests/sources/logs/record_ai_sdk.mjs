// Records the Vercel AI SDK's two kinds of message, from a scripted model.
// Copy this file to a folder where `npm install ai zod` has run, and give it the folder to write to.
import { writeFileSync } from "node:fs";
import { readUIMessageStream, simulateReadableStream, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

const task = "Where is my order?";
const call = (id) => [{ type: "tool-call", toolCallId: `c${id}`, toolName: "get_order", input: `{"id":${id}}` }];
const said = [{ type: "text-start" }, { type: "text-delta", delta: "Shipped." }, { type: "text-end" }];
const steps = [call(7), call(1), said.map((chunk) => ({ ...chunk, id: "t" }))];
const finish = { type: "finish", finishReason: { unified: "stop" }, usage: { inputTokens: {}, outputTokens: {} } };
const result = streamText({
  model: new MockLanguageModelV3({
    doStream: async () => ({ stream: simulateReadableStream({ chunks: [...steps.shift(), finish] }) }),
  }),
  prompt: task,
  stopWhen: stepCountIs(3),
  tools: {
    get_order: tool({
      inputSchema: z.object({ id: z.number() }),
      execute: async ({ id }) => {
        if (id === 7) throw new Error("no order 7");
        return "shipped";
      },
    }),
  },
});
let shown;
for await (shown of readUIMessageStream({ stream: result.toUIMessageStream({ onError: (e) => e.message }) }));
const save = (name, value) => writeFileSync(`${process.argv[2]}/${name}.json`, `${JSON.stringify(value)}\n`);
save("ai_sdk_model", [{ role: "user", content: task }, ...(await result.response).messages]);
save("ai_sdk_ui", [{ id: "u", role: "user", parts: [{ type: "text", text: task }] }, shown]);
