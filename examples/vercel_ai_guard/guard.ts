// Puts the Vercel AI SDK's tool calls and replies before cleanstretch's guard.

import type { LanguageModelMiddleware, ModelMessage, ToolApprovalStatus } from "ai";

interface Decision {
  decision: "allow" | "ask" | "deny";
  detectors: string[];
  reason: string;
  stop?: boolean;
}

interface Answer {
  decisions: (Decision & { call_id: string; tool: string })[];
  reply: Decision | null;
}

interface Options {
  url: string;
  agent: string;
  environment?: string;
  token?: string;
  tenant?: string;
}

interface ToolCall {
  toolCallId: string;
  toolName: string;
  input: unknown;
}

const WITHHELD = "I could not finish this, and cannot confirm that it was done.";

/** Make one for each call of `generateText`: it remembers the decisions on the model's latest response. */
export function guard({ url, token, ...subject }: Options) {
  let latest: Answer | undefined;

  async function ask(messages: unknown[]): Promise<Answer | undefined> {
    try {
      const response = await fetch(`${url}/api/guard`, {
        method: "POST",
        headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
        // Each turn is a run, with a budget of its own.
        body: JSON.stringify({ ...subject, one_run: false, messages }, withoutFiles),
        signal: AbortSignal.timeout(10_000),
      });
      if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
      return (await response.json()) as Answer;
    } catch (error) {
      console.error(`The guard gave no answer: ${error}`);
      return undefined;
    }
  }

  // Only the model's middleware sees a whole response: its text, and the calls that stand beside each other.
  const middleware: LanguageModelMiddleware = {
    async wrapGenerate({ doGenerate, params, model }) {
      let prompt = params.prompt;
      let result = await doGenerate();
      for (;;) {
        const content = result.content.filter((part) => part.type === "text" || part.type === "tool-call");
        latest = await ask([...prompt, { role: "assistant", content }]);
        const reply = latest?.reply;
        if (!latest || reply?.decision !== "deny") return result;

        const rest = result.content.filter((part) => part.type !== "text");
        if (latest.decisions.length) return { ...result, content: rest };
        if (reply.stop) return { ...result, content: [...rest, { type: "text", text: WITHHELD }] };
        prompt = [
          ...prompt,
          { role: "assistant", content: content.filter((part) => part.type === "text").map(({ text }) => ({ type: "text", text })) },
          { role: "user", content: [{ type: "text", text: reply.reason }] },
        ];
        result = await model.doGenerate({ ...params, prompt });
      }
    },
  };

  async function toolApproval({ toolCall, messages }: { toolCall: ToolCall; messages: ModelMessage[] }): Promise<ToolApprovalStatus> {
    const decisionIn = (answer?: Answer) => answer?.decisions.find((one) => one.call_id === toolCall.toolCallId);
    // The middleware has not seen a call that was streamed, or one that resumes after an approval.
    const found = decisionIn(latest) ?? decisionIn(await ask(upTo(toolCall, messages)));
    if (!found) return { type: "user-approval", reason: "The guard gave no answer." };
    if (found.decision === "allow") return "not-applicable";
    return { type: found.decision === "deny" ? "denied" : "user-approval", reason: found.reason };
  }

  const keepsBeingDenied = () => latest?.decisions.some((one) => one.stop) ?? false;

  return { middleware, toolApproval, keepsBeingDenied };
}

/** The history, ending with the message that makes this call. */
function upTo({ toolCallId, toolName, input }: ToolCall, messages: ModelMessage[]): unknown[] {
  const at = messages.findLastIndex(({ role }) => role === "assistant");
  const content = messages[at]?.content;
  const isWaiting =
    Array.isArray(content) && content.some((part) => part.type === "tool-approval-request" && part.toolCallId === toolCallId);
  if (isWaiting) return messages.slice(0, at + 1);
  return [...messages, { role: "assistant", content: [{ type: "tool-call", toolCallId, toolName, input }] }];
}

/** The guard reads no pictures, and a request may have 1 MiB. */
function withoutFiles(_key: string, value: any) {
  return value?.mediaType && (value.type === "file" || value.type === "image") ? { type: value.type } : value;
}
