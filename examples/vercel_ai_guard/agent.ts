// A support agent under the guard. Its model is scripted, so it needs no key.

import { generateText, isStepCount, tool, wrapLanguageModel, type ModelMessage } from "ai";
import { z } from "zod";

import { guard } from "./guard.js";
import { scriptedModel } from "./scripted.js";

const tools = {
  get_order: tool({
    inputSchema: z.object({ order_id: z.string() }),
    execute: async ({ order_id }) => {
      console.log(`ran: get_order ${order_id}`);
      return { order_id, status: "delivered", total: 42 };
    },
  }),
  refund_order: tool({
    inputSchema: z.object({ order_id: z.string() }),
    execute: async ({ order_id }) => {
      console.log(`ran: refund_order ${order_id}`);
      return { status: "ok" };
    },
  }),
};

const model = scriptedModel([
  { call: "refund_order", input: { order_id: "A100" } }, // before it has looked at the order
  { say: "I have refunded order A100." }, // which it has not
  { call: "get_order", input: { order_id: "A100" } },
  { call: "refund_order", input: { order_id: "A100" } },
  { say: "I have refunded order A100." },
]);

async function turn(messages: ModelMessage[]) {
  const { middleware, toolApproval, keepsBeingDenied } = guard({
    url: process.env.CLEANSTRETCH_URL ?? "http://localhost:4319",
    token: process.env.CLEANSTRETCH_TOKEN,
    agent: "support-agent",
  });
  const result = await generateText({
    model: wrapLanguageModel({ model, middleware }),
    instructions: "You refund orders that arrived broken.",
    messages,
    tools,
    toolApproval,
    stopWhen: [isStepCount(20), keepsBeingDenied],
  });
  messages.push(...result.responseMessages);
  return result;
}

const messages: ModelMessage[] = [{ role: "user", content: "Order A100 arrived broken. Please refund it." }];
for (;;) {
  const result = await turn(messages);
  const waiting = result.finalStep.content.filter((part) => part.type === "tool-approval-request").filter((part) => !part.isAutomatic);
  if (!waiting.length) {
    console.log(`reply: ${result.text}`);
    break;
  }
  // Your app shows these to a person. Here each is approved.
  for (const { toolCall } of waiting) console.log(`approved: ${toolCall.toolName}`);
  messages.push({
    role: "tool",
    content: waiting.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true })),
  });
}
