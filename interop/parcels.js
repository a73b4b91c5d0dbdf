// A server as people write it, with each waste that `cost` has zod code for. advice/judge.py applies that code.
// Usage: node parcels.js 1|2
import { z } from "zod";

const isFirst = process.argv[2] === "1";
const { McpServer } = await import(isFirst ? "@modelcontextprotocol/sdk/server/mcp.js" : "@modelcontextprotocol/server");
const { StdioServerTransport } = await import(isFirst ? "@modelcontextprotocol/sdk/server/stdio.js" : "@modelcontextprotocol/server/stdio");
const server = new McpServer({ name: "parcels", version: "1" });
const tool = (name, description, shape, say) =>
  server.registerTool(name, { description, inputSchema: z.object(shape) }, (args) => ({ content: [{ type: "text", text: say(args) }] }));
const note = z.string().nullable().default(null);

tool(
  "send_parcel",
  "Book a parcel for pickup.",
  { to: z.object({ street: z.string(), city: z.string() }), grams: z.number().default(500), note },
  (args) => `${args.grams} g to ${args.to.city}: ${args.note}`,
);
tool(
  "find_parcels",
  "List parcels, the newest first.",
  { limit: z.number().int().default(10), due: z.iso.date().optional(), note },
  (args) => `${args.limit} due ${args.due}: ${args.note}`,
);
await server.connect(new StdioServerTransport());
