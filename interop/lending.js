// The tool library of lending/server.py, without its task, on the official TypeScript SDK 2. Usage: node lending.js stdio|http
import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, createRequestStateCodec, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const { FLAW, LENDING_USER, MCPLOUPE_PORT, MCPLOUPE_TMP, PRICES } = process.env;

function table(name, columns) {
  const database = new DatabaseSync(FLAW === `${name}-in-memory` ? ":memory:" : `${MCPLOUPE_TMP}/lending.db`, { timeout: 5000 });
  database.exec(`create table if not exists ${name} (${columns})`);
  return database;
}

const [loans, audit] = [table("loans", "id, user, item"), table("audit", "user, item")];
const codec = createRequestStateCodec({ key: FLAW === "key-in-memory" ? randomBytes(32) : MCPLOUPE_TMP.padEnd(32) });
const text = (said) => ({ content: [{ type: "text", text: said }] });

function userOf(ctx) {
  const user = ctx.http?.req?.headers.get("x-user") ?? LENDING_USER;
  if (!user) throw new Error("NO_USER: say who you are, with X-User or LENDING_USER");
  return user;
}

async function borrow({ item, days }, ctx) {
  const [user, loan] = [userOf(ctx), randomBytes(12).toString("hex")];
  if (days < 1 || days > 14) throw new Error("BAD_DAYS: days must be from 1 to 14");
  const price = await globalThis.fetch(`${PRICES}/${item}`).catch(() => null);
  if (!price?.ok) throw new Error("NO_PRICE: the price list is down; try again later");
  loans.prepare("insert into loans values (?, ?, ?)").run(loan, user, item);
  if (FLAW !== "no-audit") audit.prepare("insert into audit values (?, ?)").run(user, item);
  if (FLAW !== "no-notification") {
    const params = { progressToken: ctx.mcpReq._meta.progressToken, progress: 1, total: 1, message: "booked" };
    await ctx.mcpReq.notify({ method: "notifications/progress", params });
  }
  return text(JSON.stringify({ loan_id: loan, price: (await price.json()).per_day * days }));
}

function showLoan({ loan_id }, ctx) {
  const found = loans.prepare("select user, item from loans where id = ?").get(loan_id);
  if (!found || (found.user !== userOf(ctx) && FLAW !== "any-user")) throw new Error("NO_LOAN: you have no loan with this loan_id");
  return text(JSON.stringify({ item: found.item }));
}

async function leave(ctx) {
  if (ctx.mcpReq.requestState()) return text("goodbye");
  const sure = inputRequired.elicit({ message: "Leave?", requestedSchema: z.object({ sure: z.boolean() }) });
  return inputRequired({ inputRequests: { sure }, requestState: await codec.mint("asked") });
}

function build() {
  const server = new McpServer({ name: "lending", version: "1.0.0" }, { requestState: { verify: codec.verify } });
  server.registerTool("borrow", { inputSchema: z.object({ item: z.string(), days: z.number().int() }) }, borrow);
  server.registerTool("show_loan", { inputSchema: z.object({ loan_id: z.string() }) }, showLoan);
  server.registerTool("leave", {}, leave);
  return server;
}

if (process.argv[2] === "stdio") {
  serveStdio(build);
} else {
  createServer(toNodeHandler(createMcpHandler(build))).listen(Number(MCPLOUPE_PORT), "127.0.0.1");
}
