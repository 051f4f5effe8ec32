"""Makes one model call over HTTP. Retrying is the run's business."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import Any

import aiohttp
from aiohttp.http import HttpProcessingError

from dripstone.attempts import Usage
from dripstone.errors import PromptError, ProviderError
from dripstone.model import ModelRequest, ModelResponse, RunContext
from dripstone.protocols.failures import connection_lost, failure
from dripstone.protocols.wire import Decoder, Wire, encode, with_params
from dripstone.providers.endpoint import Endpoint
from dripstone.providers.sessions import session
from dripstone.providers.vendors import VENDORS

MAX_ERROR_BYTES = 64 * 1024
LINGER = 0.25  # seconds to wait for the end of a finished reply, to reuse its connection
_NETWORK_FAULTS = (aiohttp.ClientError, HttpProcessingError, OSError)


class HttpProvider:
    def __init__(
        self,
        name: str,
        base_url: str | None,
        api_key: str | None,
        capabilities: Any,
        headers: Mapping[str, str],
    ) -> None:
        self.capabilities = capabilities
        self._settings = name, VENDORS[name], base_url, api_key, headers
        self._wire: Wire = import_module(f"dripstone.protocols.{VENDORS[name].protocol}").WIRE

    @cached_property
    def _endpoint(self) -> Endpoint:
        """Made at the first call, so that an agent can be defined before its key is set."""
        return Endpoint(*self._settings)

    async def complete(self, request: ModelRequest, context: RunContext) -> ModelResponse:
        decoder = self._wire.decoder(request, context.limits)
        reply = None
        try:
            reply = await self._send(request)
            return await self._read(reply, decoder, context)
        except _NETWORK_FAULTS as fault:
            error = _network_error(fault, answered=reply is not None)
        except ProviderError as raised:
            error = raised.with_traceback(None)  # its frames hold the server's words unscrubbed
            error.__context__ = None
        finally:
            if reply is not None:
                reply.close()  # a reply that was read to its end has already left its connection
        # Raised out here, so as not to chain aiohttp's errors, which hold the request's headers.
        error.args = (self._endpoint.scrub(error.cause),)
        error.usage = decoder.usage or Usage(unreported=reply is not None and reply.status == 200)
        raise error

    async def _send(self, request: ModelRequest) -> aiohttp.ClientResponse:
        endpoint = self._endpoint
        body = self._wire.body(request, self.capabilities)
        try:
            data = encode(with_params(body, request.params) if request.params else body)
        except (TypeError, UnicodeEncodeError) as error:
            raise PromptError(
                f"The request cannot be written as JSON: {str(error)[:200]}. "
                "Check the prompt's text and model_params."
            ) from None
        return await (await session()).post(
            endpoint.url(self._wire.path(request)),
            data=_Body(data),
            headers=endpoint.headers,
            proxy=endpoint.proxy,
            ssl=endpoint.ssl,
            allow_redirects=False,
        )

    async def _read(
        self, reply: aiohttp.ClientResponse, decoder: Decoder, context: RunContext
    ) -> ModelResponse:
        read = reply.content.readany
        if reply.status != 200:
            body = bytearray()
            with suppress(*_NETWORK_FAULTS):
                async with asyncio.timeout(2):
                    await _read_into(body, reply, MAX_ERROR_BYTES)
            raise failure(bytes(body[:MAX_ERROR_BYTES]), reply.status, reply.headers)
        chunk = await read()
        # Some servers stream unasked, some never do, and some mislabel what they send.
        if "event-stream" not in reply.headers.get("Content-Type", "") and not chunk.startswith(
            (b"data:", b"event:", b":")
        ):
            body = bytearray(chunk)
            if not await _read_into(body, reply, context.limits.max_line_bytes):
                raise context.limits.exceeded("max_line_bytes", "The body of the reply")
            response = decoder.read_whole(bytes(body))
            await _pass_on(decoder, context)
            return response
        while chunk:
            try:
                decoder.feed(chunk)
            finally:  # what came before an error is still part of the record
                if decoder.restarted or decoder.other_bytes:
                    await _pass_on(decoder, context)
                elif fragments := decoder.fragments:
                    decoder.fragments = []
                    await context.emit(*fragments)
            if decoder.ended:
                if not reply.content.at_eof():
                    with suppress(*_NETWORK_FAULTS):
                        async with asyncio.timeout(LINGER):
                            await _read_into(bytearray(), reply, MAX_ERROR_BYTES)
                break
            chunk = await read()
        response = decoder.close()
        await _pass_on(decoder, context)
        return response


class _Body(aiohttp.BytesPayload):
    def __init__(self, data: bytes) -> None:
        # aiohttp warns of large bodies, for a copy that takes under a millisecond a megabyte.
        super().__init__(b"", content_type="application/json")
        self._value, self._size = data, len(data)


async def _read_into(body: bytearray, reply: aiohttp.ClientResponse, most: int) -> bool:
    """Whether the reply ended within `most` bytes."""
    while len(body) <= most and (chunk := await reply.content.readany()):
        body += chunk
    return len(body) <= most


async def _pass_on(decoder: Decoder, context: RunContext) -> None:
    fragments, decoder.fragments = decoder.fragments, []
    if decoder.other_bytes:
        size, decoder.other_bytes = decoder.other_bytes, 0
        context.progress(size)
    if decoder.restarted:
        decoder.restarted = False
        await context.restart()
    if fragments:
        await context.emit(*fragments)


def _network_error(fault: Exception, answered: bool) -> ProviderError:
    detail = f"{type(fault).__name__}: {getattr(fault, 'message', None) or fault}"[:500]
    if isinstance(fault, aiohttp.ClientSSLError):
        return ProviderError(
            f"The provider's TLS was not accepted ({detail}).",
            "if a private authority signed its certificate, set SSL_CERT_FILE",
            code="tls",
            permanent=True,
        )
    # A pooled connection that the server has closed fails at once, and a new one will not.
    stale = not answered and not isinstance(fault, aiohttp.ClientConnectorError)
    return connection_lost(detail, retry_after=0 if stale else None)
