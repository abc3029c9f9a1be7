"""Lists, quotes, calls in parallel and cancels, through the official Python SDK.

Usage: client.py legacy|modern (URL | COMMAND...). client.mjs takes the same steps.
"""

import asyncio
import contextlib
import json
import os
import random
import sys
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

MODERN = "2026-07-28"
QUESTION = {
    "privateRepo": "acme/billing",
    "schema": {"type": "integer", "minimum": 0, "maximum": 3},
}


async def call(client: Client, tool: str, **arguments: object) -> Any:
    result = await client.call_tool(tool, QUESTION | arguments)
    assert not result.is_error, result
    (text,) = result.content
    assert isinstance(text, TextContent)
    assert json.loads(text.text) == result.structured_content
    return result.structured_content


async def number(client: Client, index: int) -> Any:
    script = f"import json; print(json.load(open('/query/repo/numbers.json'))[{index}])"
    return await call(client, "enclave_run_script", script=script)


def is_running(argument: str) -> bool:
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if argument.encode() in path.read_bytes().split(b"\0"):
                return True
    return False


async def cancel_a_call(client: Client) -> None:
    seconds = f"600.{random.getrandbits(60)}"
    script = f"import os; os.execvp('sleep', ['sleep', '{seconds}'])"
    pending = asyncio.create_task(call(client, "enclave_run_script", script=script))
    while not is_running(seconds):
        assert not pending.done(), pending
        await asyncio.sleep(0.05)
    pending.cancel()
    # Well short of the workflow's timeout, which would end the enclave too.
    async with asyncio.timeout(30):
        while is_running(seconds):
            await asyncio.sleep(0.05)


async def exercise(client: Client) -> None:
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    free = {"enclave_quote", "enclave_repos", "enclave_rehearse"}
    assert tools.keys() == {"enclave_run_script", *free}, tools.keys()
    assert "acme/billing" in (tools["enclave_run_script"].description or "")

    quote = await call(client, "enclave_quote")
    assert (quote["admitted"], quote["bits"], quote["remainingBits"]) == (True, 7, 64), quote

    replies = await asyncio.gather(*(number(client, index) for index in range(4)))
    assert replies == [{"status": "ok", "result": n} for n in (2, 0, 3, 1)], replies

    await cancel_a_call(client)
    assert await number(client, 2) == {"status": "ok", "result": 3}
    assert (await call(client, "enclave_quote"))["remainingBits"] == 64 - 6 * 7


async def main(era: str, target: str, *arguments: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['PINHOLE_TOKEN']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
        server = (
            streamable_http_client(target, http_client=http)
            if target.startswith("http://")
            else StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ))
        )
        async with Client(server, mode="auto" if era == "modern" else "legacy") as client:
            assert (client.protocol_version >= MODERN) == (era == "modern"), client.protocol_version
            await exercise(client)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
