// Runs each piece of JavaScript that a fix prints. Usage: node recipes.js 1|2
import { z } from "zod";

const isFirst = process.argv[2] === "1";
const { McpServer } = await import(isFirst ? "@modelcontextprotocol/sdk/server/mcp.js" : "@modelcontextprotocol/server");
const { StdioServerTransport } = await import(isFirst ? "@modelcontextprotocol/sdk/server/stdio.js" : "@modelcontextprotocol/server/stdio");
const server = new McpServer({ name: "recipes", version: "1" });
const shape = {
  city: z.string().describe("Such as Oslo."),
  mode: z.enum(["fast", "safe"]),
  limit: z.number().int().min(1).max(50),
  pair: z.array(z.number()).length(2),
  to: z.object({ street: z.string() }),
  
  due: z.iso.date().meta({ pattern: undefined }).optional(),
};
const inputSchema = z.object(shape).meta({ $schema: undefined });
const outputSchema = z.object({ result: z.iso.datetime() });
server.registerTool("shaped", { inputSchema, outputSchema, annotations: { readOnlyHint: true } }, () => {
  const structuredContent = { result: new Date().toISOString() };
  return { content: [{ type: "text", text: structuredContent.result }], structuredContent };
});
server.registerTool("failing", { description: "What it does, and when to use it." }, () => {
  throw new Error("No such order; call find_orders.");
});
const noted = z.object({ copies: z.number().default(1), note: z.string().optional() });
server.registerTool("with_note", { inputSchema: noted }, ({ copies, note }) => ({
  content: [{ type: "text", text: `${copies} with ${note ?? "no note"}` }],
}));
// Only zod writes such patterns, so this is checked here and not in recipes.toml.
const { due } = z.toJSONSchema(inputSchema).properties;
if (due.pattern || due.format !== "date" || inputSchema.shape.due.safeParse("2027-1-5").success) {
  throw new Error("the date must lose its pattern and still be checked");
}
await server.connect(new StdioServerTransport());
