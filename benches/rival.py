"""The benchmark's tests as pytest cases, on the official Python client and one connection."""

import os
import sys
from collections.abc import AsyncIterator

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.types import TextContent


@pytest.fixture(scope="module")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="module")
async def session() -> AsyncIterator[ClientSession]:
    server = StdioServerParameters(command=sys.executable, args=[os.environ["SERVER"], "14"])
    async with stdio_client(server) as streams, ClientSession(*streams) as opened:
        await opened.initialize()
        yield opened


@pytest.mark.anyio
@pytest.mark.parametrize("count", range(int(os.environ["CASES"])))
async def test_small(session: ClientSession, count: int) -> None:
    first = (await session.call_tool("small", {"count": count})).content[0]
    assert isinstance(first, TextContent)
    assert "finished" in first.text
