// A scripted model behind the APIs of Anthropic, OpenAI and Google, on loopback.
// Arguments: the port, a JSON file of [tool, input] calls to make in turn, and a file that gets each request.
const fs = require("fs");
const [port, script, requests] = process.argv.slice(2);
const usage = { input_tokens: 1, output_tokens: 1 };

function anthropic(call, id) {
  const [block, delta] = call
    ? [{ type: "tool_use", id, name: call[0], input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(call[1]) }]
    : [{ type: "text", text: "" }, { type: "text_delta", text: "Done." }];
  return [
    { type: "message_start", message: { id, type: "message", role: "assistant", model: "mock", content: [], usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

function openai(call, id) {
  let item = { type: "message", role: "assistant", id, content: [{ type: "output_text", text: "Done." }] };
  if (call && typeof call[1] === "string") item = { type: "custom_tool_call", call_id: id, name: call[0], input: call[1] };
  else if (call) item = { type: "function_call", call_id: id, name: call[0], arguments: JSON.stringify(call[1]) };
  return [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item, output_index: 0 },
    { type: "response.completed", response: { id, output: [item], usage: { ...usage, total_tokens: 2 } } },
  ];
}

function google(call) {
  const part = call ? { functionCall: { name: call[0], args: call[1] } } : { text: "Done." };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
}

let made = 0;
require("http")
  .createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const api = [["/messages", anthropic], ["/responses", openai], [":streamGenerateContent", google]]
      .find(([path]) => request.url.split("?")[0].endsWith(path));
    if (!api) return response.writeHead(404).end("{}");
    // A client's side requests, as for a title, offer no tools.
    const isTurn = /"tools":\[\{/.test(body);
    if (isTurn) fs.appendFileSync(requests, body + "\n");
    const call = isTurn ? JSON.parse(fs.readFileSync(script))[made++] : undefined;
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of api[1](call, `call_${made}`)) {
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  })
  .listen(port, "127.0.0.1", () => fs.writeFileSync(requests, ""));
