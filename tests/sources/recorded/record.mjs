// Records the spans that the AI SDK emits for one call that works and one that fails. The model is scripted.
//
//     npm install ai@5 zod @opentelemetry/{api,context-async-hooks,otlp-transformer,sdk-trace-base}
//     node record.mjs > ai_sdk.json

import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { context } from "@opentelemetry/api";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

context.setGlobalContextManager(new AsyncLocalStorageContextManager());
Error.stackTraceLimit = 0; // A stack holds the paths of the machine that recorded it.
const exporter = new InMemorySpanExporter();
const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
const turns = [1, 7].map((order) => ({
  type: "tool-call",
  toolCallId: `c${order}`,
  toolName: "get_order",
  input: JSON.stringify({ order_id: order }),
}));

async function doGenerate() {
  const part = turns.shift() ?? { type: "text", text: "done" };
  return { content: [part], finishReason: part.text ? "stop" : "tool-calls", usage: {}, warnings: [] };
}

async function execute({ order_id }) {
  if (order_id === 7) throw new Error("order 7 not found");
  return "shipped";
}

await generateText({
  model: { specificationVersion: "v2", provider: "scripted", modelId: "scripted", supportedUrls: {}, doGenerate },
  prompt: "Where are orders 1 and 7?",
  tools: { get_order: tool({ inputSchema: z.object({ order_id: z.number() }), execute }) },
  stopWhen: stepCountIs(5),
  experimental_telemetry: {
    isEnabled: true,
    tracer: provider.getTracer("ai"),
    functionId: "support",
    metadata: { sessionId: "t1", userId: "ann" },
  },
});
console.log(Buffer.from(JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans())).toString());
