"""A server as people write it, with each waste that `cost` has Python code for. judge.py applies that code."""

import asyncio
import json  # noqa: F401 - the recipes use these
from importlib import import_module
from importlib.metadata import version
from typing import Annotated  # noqa: F401

from pydantic import BaseModel, Field, TypeAdapter, WithJsonSchema  # noqa: F401
from pydantic.json_schema import SkipJsonSchema  # noqa: F401

is_first = version("mcp").startswith("1.")
package, name = ("mcp.server.fastmcp", "FastMCP") if is_first else ("mcp.server.mcpserver", "MCPServer")
server = getattr(import_module(package), name)("parcels")


class Address(BaseModel):
    street: str
    city: str


@server.tool()
def send_parcel(to: Address, grams: int = 500, note: str | None = None) -> str:
    """Book a parcel for pickup.

    Returns:
        One line with the weight in grams, the city that it goes to, and the note for the courier.
    """
    return f"{grams} g to {to.city}: {note}"


@server.tool()
def find_parcels(limit: int = 10, due: str | None = None, note: str | None = None) -> str:
    """List parcels, the newest first."""
    return f"{limit} due {due}: {note}"


asyncio.run(server.run_stdio_async())
