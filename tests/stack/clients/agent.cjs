// An agent that refunds an order it never looked up. Arguments: the exporter (http or proto), its URL.
const { context, trace } = require("@opentelemetry/api");
const { resourceFromAttributes } = require("@opentelemetry/resources");
const { BatchSpanProcessor, NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");

const [kind, url] = process.argv.slice(2);
const { OTLPTraceExporter } = require(`@opentelemetry/exporter-trace-otlp-${kind}`);

const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": "support-agent" }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url }))],
});
const tracer = provider.getTracer("agent");

const root = tracer.startSpan("invoke_agent", { attributes: { "gen_ai.operation.name": "invoke_agent" } });
for (const [tool, order] of [["get_order", "A100"], ["refund_order", "A100"], ["refund_order", "A200"]]) {
  const attributes = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": tool,
    "gen_ai.tool.call.arguments": JSON.stringify({ tenant_id: "acme", order_id: order }),
    "gen_ai.tool.call.result": JSON.stringify({ status: "ok" }),
  };
  const span = tracer.startSpan(`execute_tool ${tool}`, { attributes }, trace.setSpan(context.active(), root));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3);
  span.end();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3);
}
root.end();
provider.shutdown();
