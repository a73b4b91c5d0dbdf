"""A tool library for two users on the official Python SDK 2. Usage: python server.py stdio|http

FLAW spoils it in one way, which the tests beside it must notice.
"""

import json
import os
import secrets
import sqlite3
import sys
import urllib.request
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.extension import Extension, MethodBinding
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.request_state import RequestStateSecurity
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolRequestParams, InputRequiredResult, RequestParams

FLAW = os.environ.get("FLAW")
FOLDER = Path(os.environ["MCPLOUPE_TMP"])


def table(name: str, columns: str) -> sqlite3.Connection:
    place = ":memory:" if FLAW == f"{name}-in-memory" else FOLDER / "lending.db"
    database = sqlite3.connect(place, isolation_level=None, check_same_thread=False)
    database.execute(f"create table if not exists {name} ({columns})")
    return database


loans, audit, tasks = table("loans", "id, user, item"), table("audit", "user, item"), table("tasks", "id")


class TaskParams(RequestParams):
    task_id: str


class Stocktaking(Extension):
    """The SDK has no tasks of its own, so this makes one of each call of `take_stock`."""

    identifier = "io.modelcontextprotocol/tasks"

    def methods(self) -> Sequence[MethodBinding]:
        return [MethodBinding("tasks/get", TaskParams, self.poll)]

    def state(self, task: str, status: str) -> dict[str, Any]:
        now = datetime.now(timezone.utc).isoformat()
        times = {"createdAt": now, "lastUpdatedAt": now, "ttlMs": 60_000, "pollIntervalMs": 10}
        return {"taskId": task, "status": status, **times}

    async def poll(self, _: ServerRequestContext[Any, Any], params: TaskParams) -> HandlerResult:
        if not tasks.execute("select 1 from tasks where id = ?", [params.task_id]).fetchone():
            raise MCPError(-32602, "no such task")
        result = {"resultType": "complete", "content": [{"type": "text", "text": "all there"}]}
        return {**self.state(params.task_id, "completed"), "resultType": "complete", "result": result}

    async def intercept_tool_call(
        self, params: CallToolRequestParams, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        if params.name != "take_stock":
            return await call_next(ctx)
        task = secrets.token_hex(12)
        tasks.execute("insert into tasks values (?)", [task])
        return {**self.state(task, "working"), "resultType": "task"}


security = None if FLAW == "key-in-memory" else RequestStateSecurity(keys=[str(FOLDER).ljust(32)])
server = MCPServer("lending", log_level="WARNING", request_state_security=security, extensions=[Stocktaking()])


def user_of(ctx: Context) -> str:
    user = (ctx.headers or {}).get("x-user") or os.environ.get("LENDING_USER")
    if not user:
        raise ToolError("NO_USER: say who you are, with X-User or LENDING_USER")
    return user


@server.tool()
async def borrow(item: str, days: int, ctx: Context) -> dict[str, Any]:
    user, loan = user_of(ctx), secrets.token_hex(12)
    if not 1 <= days <= 14:
        raise ToolError("BAD_DAYS: days must be from 1 to 14")
    try:
        price = json.load(urllib.request.urlopen(f"{os.environ['PRICES']}/{item}"))["per_day"]
    except OSError as error:
        raise ToolError("NO_PRICE: the price list is down; try again later") from error
    loans.execute("insert into loans values (?, ?, ?)", [loan, user, item])
    if FLAW != "no-audit":
        audit.execute("insert into audit values (?, ?)", [user, item])
    if FLAW != "no-notification":
        await ctx.report_progress(1, 1, "booked")
    return {"loan_id": loan, "price": price * days}


@server.tool()
def show_loan(loan_id: str, ctx: Context) -> dict[str, Any]:
    found = loans.execute("select user, item from loans where id = ?", [loan_id]).fetchone()
    if not found or (found[0] != user_of(ctx) and FLAW != "any-user"):
        raise ToolError("NO_LOAN: you have no loan with this loan_id")
    return {"item": found[1]}


@server.tool(structured_output=False)
def leave(ctx: Context) -> str | InputRequiredResult:
    if ctx.request_state:
        return "goodbye"
    form = {"type": "object", "properties": {"sure": {"type": "boolean"}}}
    question = {"method": "elicitation/create", "params": {"message": "Leave?", "requestedSchema": form}}
    return InputRequiredResult.model_validate({"inputRequests": {"sure": question}, "requestState": "asked"})


@server.tool(structured_output=False)
def take_stock() -> str:
    return "all there"


if sys.argv[1] == "stdio":
    server.run()
else:
    uvicorn.run(server.streamable_http_app(), port=int(os.environ["MCPLOUPE_PORT"]), log_level="error")
