"""Signs in through the OAuth proxy, refreshes and calls.

Usage: oauth_client.py SERVER_URL BROWSER_COMMAND..
"""

import asyncio
import subprocess
import sys
from urllib.parse import parse_qs, urlparse

import httpx2
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken
from pydantic import AnyUrl

REDIRECT_URI = "http://127.0.0.1:9/callback"


class MemoryStorage:
    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client = client_info


async def main(url: str, browser: list[str]) -> None:
    results: list[str] = []

    async def open_browser(authorization_url: str) -> None:
        command = [*browser, authorization_url, REDIRECT_URI]
        results.append(await asyncio.to_thread(subprocess.check_output, command, text=True))

    async def read_result() -> AuthorizationCodeResult:
        query = parse_qs(urlparse(results[-1].strip()).query)
        return AuthorizationCodeResult(
            code=query["code"][0], state=query["state"][0], iss=query["iss"][0]
        )

    storage = MemoryStorage()
    metadata = OAuthClientMetadata(client_name="Python", redirect_uris=[AnyUrl(REDIRECT_URI)])
    auth = OAuthClientProvider(url, metadata, storage, open_browser, read_result)
    async with (
        httpx2.AsyncClient(auth=auth) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        assert "'ada'" in str((await client.call_tool("whoami")).content)
        first_tokens = storage.tokens
        auth.context.token_expiry_time = 1
        assert "'ada'" in str((await client.call_tool("whoami")).content)
        assert storage.tokens != first_tokens and len(results) == 1
    print("  ok    Python 2.x")


asyncio.run(main(sys.argv[1], sys.argv[2:]))
