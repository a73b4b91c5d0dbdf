// A sound server for each era, and every server that differs from it in one member.
const annotations = { audience: ["user"], priority: 0.3, lastModified: "2027-01-15T09:30:00Z" };
const icons = [{ src: "https://shop.example/icon.png", mimeType: "image/png", sizes: ["16x16"], theme: "dark" }];
const info = { name: "shop", version: "2", title: "Shop", description: "A shop.", websiteUrl: "https://shop.example", icons };
const capabilities = { tools: { listChanged: false }, resources: { subscribe: false }, prompts: {}, completions: {}, experimental: { trial: {} } };
const onePixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGOoBwAAgQCA05RTSgAAAABJRU5ErkJggg==";
const shelf = { uri: "shop://shelf", mimeType: "text/plain" };
const described = { title: "Stock", description: "Count what is in stock.", _meta: {} };

function sound(era) {
  const tool = {
    name: "count",
    ...described,
    icons,
    inputSchema: { type: "object", properties: { item: { type: "string" } }, required: [] },
    outputSchema: { type: "object", properties: { left: { type: "integer" } }, required: ["left"] },
    annotations: { title: "Count", readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
    ...(era === "legacy" && { execution: { taskSupport: "forbidden" } }),
  };
  const results = {
    "tools/list": { tools: [tool], _meta: {} },
    "resources/list": { resources: [{ ...shelf, name: "shelf", ...described, size: 4, annotations }] },
    "resources/templates/list": { resourceTemplates: [{ uriTemplate: "shop://{item}", name: "item", mimeType: "text/plain", ...described }] },
    "prompts/list": { prompts: [{ name: "order", ...described, arguments: [{ name: "item", description: "What.", required: false }] }] },
    "resources/read": { contents: [{ ...shelf, text: "full", _meta: {} }, { ...shelf, blob: "AAAA" }] },
    "prompts/get": { description: "An order.", messages: [{ role: "user", content: { type: "text", text: "Order it." } }] },
    "tools/call": {
      content: [
        { type: "text", text: '{"left":3}', annotations, _meta: {} },
        { type: "image", data: onePixel, mimeType: "image/png" },
        { type: "audio", data: "AAAA", mimeType: "audio/wav" },
        { type: "resource_link", ...shelf, name: "shelf" },
        { type: "resource", resource: { ...shelf, text: "full" } },
      ],
      structuredContent: { left: 3 },
      isError: false,
    },
  };
  const greeting = { capabilities, instructions: "Count first." };
  if (era === "legacy") return { initialize: { protocolVersion: "2025-11-25", serverInfo: info, ...greeting }, ...results };
  results["server/discover"] = { supportedVersions: ["2026-07-28"], _meta: { "io.modelcontextprotocol/serverInfo": info }, ...greeting };
  for (const [method, result] of Object.entries(results)) {
    Object.assign(result, { resultType: "complete" }, !["tools/call", "prompts/get"].includes(method) && { ttlMs: 0, cacheScope: "private" });
  }
  return results;
}

// Undefined takes the member away.
function spoilings(value) {
  if (Array.isArray(value)) return [undefined, null, {}];
  if (typeof value === "object") return [undefined, null, []];
  if (typeof value === "string") return [undefined, null, 7, "no such thing!", "half \ud83d"];
  if (typeof value === "number") return [undefined, null, "1", -1, 1.5];
  return [undefined, null, "true"];
}

function* changes(value, path) {
  for (const [key, member] of Object.entries(value)) {
    for (const spoiled of spoilings(member)) {
      if (spoiled !== undefined || !Array.isArray(value)) yield { path: [...path, key], spoiled };
    }
    if (typeof member === "object") yield* changes(member, [...path, key]);
  }
}

// The first case of each era and method is the sound server itself.
export const cases = ["legacy", "modern"].flatMap((era) =>
  Object.entries(sound(era)).flatMap(([method, result]) => {
    const cursors = method.endsWith("/list") ? [null, 7].map((spoiled) => ({ path: ["nextCursor"], spoiled })) : [];
    return [{ path: [] }, ...changes(result, []), ...cursors].map(({ path, spoiled }) => {
      const results = JSON.parse(JSON.stringify(sound(era)));
      if (path.length > 0) path.slice(0, -1).reduce((parent, key) => parent[key], results[method])[path.at(-1)] = spoiled;
      return { era, method, isSound: path.length === 0, results: JSON.parse(JSON.stringify(results)), name: `${era} ${method} ${path.join(".")} = ${JSON.stringify(spoiled)}` };
    });
  }),
);
