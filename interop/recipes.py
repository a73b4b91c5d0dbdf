"""A server made of each piece of Python that a fix prints. Usage: python recipes.py sdk|fastmcp"""

import asyncio
import json
import sys
from datetime import datetime, timezone
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any, Literal

from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field, TypeAdapter, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

if sys.argv[1] == "fastmcp":
    package, name = "fastmcp", "FastMCP"
elif version("mcp").startswith("1."):
    package, name = "mcp.server.fastmcp", "FastMCP"
else:
    package, name = "mcp.server.mcpserver", "MCPServer"
server = getattr(import_module(package), name)("recipes")
ToolError = import_module(f"{package}.exceptions").ToolError


class Address(BaseModel):
    street: str


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))  # type: ignore[call-arg]  # the name in both versions
def shaped(
    city: Annotated[str, Field(description="Such as Oslo.")],
    mode: Literal["fast", "safe"],
    limit: Annotated[int, Field(ge=1, le=50)],
    pair: Annotated[list[int], Field(min_length=2, max_length=2)],
    to: Annotated[Address, WithJsonSchema(TypeAdapter(Address).json_schema())],
) -> dict[str, datetime]:
    return {"result": datetime.now(timezone.utc)}


@server.tool(description="What it does, and when to use it.")
def failing() -> str:
    """Not sent."""
    raise ToolError("No such order; call find_orders.")


def annotate_with_sdk(
    copies: int = 1,
    note: Annotated[str | SkipJsonSchema[None], Field(json_schema_extra=lambda it: it.pop("default", None))] = None,
) -> str:
    return f"{copies} with {note or 'no note'}"


def annotate_with_fastmcp(
    copies: int = 1,
    note: str | SkipJsonSchema[None] = Field(default_factory=lambda: None),  # noqa: B008
) -> str:
    return f"{copies} with {note or 'no note'}"


server.tool(name="with_note")(annotate_with_sdk if sys.argv[1] == "sdk" else annotate_with_fastmcp)


def drop_titles(server: Any) -> None:  # noqa: ANN401 - the three SDKs share no type
    # fmt: off
    for tool in server._tool_manager.list_tools(): tool.parameters = json.loads(json.dumps(tool.parameters), object_hook=lambda it: {k: v for k, v in it.items() if k != "title" or not isinstance(v, str)})  # noqa: E501, E701
    # fmt: on


if sys.argv[1] == "sdk":
    drop_titles(server)
asyncio.run(server.run_stdio_async())
