"""Asks a service, gives up, and asks again for the kept reply, through the official Python SDK.

Usage: asker.py legacy|modern URL. asker.mjs takes the same steps.
"""

import asyncio
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

MODERN = "2026-07-28"
QUESTION = {
    "privateRepo": "acme/billing",
    "schema": {"type": "integer", "minimum": 0, "maximum": 3},
}
# The sleep puts the reply at the mark of 10 s.
SCRIPT = "import json, time; time.sleep(2); print(json.load(open('repo/numbers.json'))[2])"
REQUEST = QUESTION | {"script": SCRIPT}


async def exercise(client: Client) -> None:
    assert "enclave_run_script" in {tool.name for tool in (await client.list_tools()).tools}
    reports: asyncio.Queue[float] = asyncio.Queue()

    async def note(progress: float, total: float | None, message: str | None) -> None:
        reports.put_nowait(progress)

    async def ask() -> object:
        result = await client.call_tool("enclave_run_script", REQUEST, progress_callback=note)
        return result.structured_content

    abandoned = asyncio.create_task(ask())
    assert [await reports.get(), await reports.get()] == [1, 2]
    assert abandoned.cancel()

    assert await ask() == {"status": "ok", "result": 3}
    assert reports.get_nowait() == 1, "the second request waits for the same release"
    assert await ask() == {"status": "ok", "result": 3}
    quote = (await client.call_tool("enclave_quote", QUESTION)).structured_content
    assert quote["remainingBits"] == 64 - 7, quote


async def main(era: str, url: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['PINHOLE_TOKEN']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
        server = streamable_http_client(url, http_client=http)
        async with Client(server, mode="auto" if era == "modern" else "legacy") as client:
            assert (client.protocol_version >= MODERN) == (era == "modern"), client.protocol_version
            await exercise(client)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
