// A small server on the official TypeScript SDK. Usage: node server.js 1|2 stdio|http
import { createServer } from "node:http";
import { z } from "zod";

const [major, transport] = process.argv.slice(2);
const { McpServer } = await import(major === "1" ? "@modelcontextprotocol/sdk/server/mcp.js" : "@modelcontextprotocol/server");

function build() {
  const server = new McpServer({ name: `typescript-${major}`, version: "1.0.0" });
  const numbers = z.object({ a: z.number().int(), b: z.number().int() });
  server.registerTool("add", { inputSchema: numbers, outputSchema: z.object({ result: z.number() }) }, ({ a, b }) => ({
    content: [{ type: "text", text: String(a + b) }],
    structuredContent: { result: a + b },
  }));
  server.registerTool("fail", {}, () => ({ content: [{ type: "text", text: "it failed" }], isError: true }));
  server.registerResource("note", "interop://note", {}, (uri) => ({ contents: [{ uri: uri.href, text: "a note" }] }));
  const name = { name: z.string() };
  server.registerPrompt("greet", { argsSchema: major === "1" ? name : z.object(name) }, ({ name }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${name}` } }],
  }));
  return server;
}

async function handler() {
  if (major === "2") {
    const { createMcpHandler } = await import("@modelcontextprotocol/server");
    const { toNodeHandler } = await import("@modelcontextprotocol/node");
    return toNodeHandler(createMcpHandler(build));
  }
  const { StreamableHTTPServerTransport } = await import("@modelcontextprotocol/sdk/server/streamableHttp.js");
  return async (request, response) => {
    const stateless = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await build().connect(stateless);
    await stateless.handleRequest(request, response);
  };
}

if (transport === "http") {
  const listener = createServer(await handler());
  listener.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${listener.address().port}/mcp`));
} else if (major === "2") {
  (await import("@modelcontextprotocol/server/stdio")).serveStdio(build);
} else {
  const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
  await build().connect(new StdioServerTransport());
}
