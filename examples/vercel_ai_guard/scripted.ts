// A model that gives fixed responses, and prints what the guard tells it.

import { MockLanguageModelV4 } from "ai/test";

type Response = { call: string; input: object } | { say: string };

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

export function scriptedModel(script: Response[]) {
  let count = 0;
  return new MockLanguageModelV4({
    doGenerate: async ({ prompt }) => {
      const told = JSON.stringify(prompt.at(-1)).match(/"The guard did not (?:[^"\\]|\\.)*"/);
      if (told) console.log(`told: ${JSON.parse(told[0])}`);

      const next = script[count++];
      return {
        content: [
          "say" in next
            ? { type: "text", text: next.say }
            : { type: "tool-call", toolCallId: `call-${count}`, toolName: next.call, input: JSON.stringify(next.input) },
        ],
        finishReason: { unified: "say" in next ? "stop" : "tool-calls", raw: undefined },
        usage,
        warnings: [],
      };
    },
  });
}
