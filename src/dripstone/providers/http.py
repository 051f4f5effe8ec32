"""Makes one model call over HTTP. Retrying is the run's business."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module

import aiohttp
from aiohttp.http import HttpProcessingError

from dripstone.attempts import Usage
from dripstone.errors import ConfigurationError, PromptError, ProviderError, RefusalError
from dripstone.model import Capabilities, ModelRequest, ModelResponse, ProviderContext
from dripstone.protocols.failures import connection_lost, failure
from dripstone.protocols.wire import Body, Decoder, Wire, decode, encode, with_params
from dripstone.providers.address import base_url
from dripstone.providers.endpoint import Access, Endpoint
from dripstone.providers.sessions import session
from dripstone.providers.vendors import Vendor

log = logging.getLogger("dripstone")

MAX_ERROR_BYTES = 64 * 1024
MAX_LOOK_UP_BYTES = 16 * 1024 * 1024
LINGER = 0.25  # seconds to wait for the end of a finished reply, to reuse its connection
_NETWORK_FAULTS = (aiohttp.ClientError, HttpProcessingError, OSError)
_TOOLS_NEED_NO_REASONING = "set reasoning_effort to 'none'"


class HttpProvider:
    def __init__(
        self, name: str, vendor: Vendor, capabilities: Capabilities, access: Access
    ) -> None:
        self.capabilities = capabilities
        self._name, self._vendor, self._access = name, vendor, access
        module, _, wire = vendor.protocol.partition(":")
        self._wire: Wire = getattr(import_module(f"dripstone.protocols.{module}"), wire or "WIRE")
        self._reasons_with_tools = True

    @cached_property
    def _endpoint(self) -> Endpoint:
        """Made at the first call, so that an agent can be defined before its key is set."""
        return Endpoint(self._name, self._vendor, self._access)

    @property
    def host(self) -> str:
        """The server's name, for traces. It is empty while there is no valid address."""
        if "_endpoint" in vars(self):
            return self._endpoint.url("").host or ""
        with suppress(ConfigurationError):
            return base_url(self._name, self._vendor, self._access.base_url).host or ""
        return ""

    async def complete(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        # On Chat, some of OpenAI's models take tools only with reasoning off. Their refusal says
        # which, and a table could not: on Azure a model goes by whatever name its owner chose.
        if not request.tools or "reasoning_effort" in request.params:
            return await self._call(request, context)
        if self._reasons_with_tools:
            try:
                return await self._call(request, context)
            except ProviderError as error:
                if error.status != 400 or _TOOLS_NEED_NO_REASONING not in error.cause:
                    raise
        if self._reasons_with_tools:  # or a concurrent call has said this already
            self._reasons_with_tools = False
            log.warning(
                "%s takes tools on Chat Completions only with reasoning off, so it is now off. "
                "To have both, use openai/ or azure/.",
                request.model,
            )
        params = {**request.params, "reasoning_effort": "none"}
        return await self._call(replace(request, params=params), context)

    async def look_up(self, path: str, body: Body | None = None) -> Body:
        """Ask the server about itself. The answer is empty if it has none to give."""
        try:
            async with await self._request(path, encode(body) if body else None) as reply:
                data = bytearray()
                await _read_into(data, reply, MAX_LOOK_UP_BYTES)
            if reply.status == 200:
                with suppress(ValueError, RecursionError):
                    return found if isinstance(found := decode(data), dict) else {}
                return {}
            error = failure(bytes(data[:MAX_ERROR_BYTES]), reply.status, reply.headers)
            del data  # it may quote the key
            if isinstance(error, RefusalError) or not error.retryable:
                return {}
        except _NETWORK_FAULTS as fault:
            error = _network_error(fault, answered=False)
        error.args = (self._endpoint.scrub(error.cause),)
        raise error

    async def _inspect(self, start: bytes) -> None:
        """Lets a subclass see the first bytes of a reply, before any of it is passed on."""

    async def _call(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        decoder = self._wire.decoder(request, context.limits)
        reply = None
        error: ProviderError | RefusalError
        try:
            reply = await self._send(request)
            return await self._read(reply, decoder, context)
        except _NETWORK_FAULTS as fault:
            error = _network_error(fault, answered=reply is not None)
        except (ProviderError, RefusalError) as raised:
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
        body = self._wire.body(request, self.capabilities)
        try:
            data = encode(with_params(body, request.params) if request.params else body)
        except (TypeError, UnicodeEncodeError) as error:
            raise PromptError(
                f"The request cannot be written as JSON: {str(error)[:200]}. "
                "Check the prompt's text and model_params."
            ) from None
        return await self._request(self._wire.path(request), data)

    async def _request(self, path: str, data: bytes | None) -> aiohttp.ClientResponse:
        endpoint = self._endpoint
        headers = await endpoint.fresh_headers()
        return await (await session()).request(
            "POST" if data else "GET",
            endpoint.url(path),
            data=_Body(data) if data else None,
            headers=headers,
            proxy=endpoint.proxy,
            ssl=endpoint.ssl,
            allow_redirects=False,
        )

    async def _read(
        self, reply: aiohttp.ClientResponse, decoder: Decoder, context: ProviderContext
    ) -> ModelResponse:
        read = partial(_read_any, reply.content)
        if reply.status != 200:
            body = bytearray()
            with suppress(*_NETWORK_FAULTS):
                async with asyncio.timeout(2):
                    await _read_into(body, reply, MAX_ERROR_BYTES)
            raise failure(
                bytes(body[:MAX_ERROR_BYTES]), reply.status, reply.headers, decoder.request
            )
        chunk = await read()
        await self._inspect(chunk)
        # Some servers stream unasked, some never do, and some mislabel what they send.
        label = reply.headers.get("Content-Type", "")
        if not (
            "event-stream" in label
            or "ndjson" in label
            or chunk.startswith((b"data:", b"event:", b":"))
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


async def _read_any(content: aiohttp.StreamReader) -> bytes:
    """Like `content.readany`, for a third less CPU when many tokens have arrived together.

    Each token is an HTTP chunk, and aiohttp repeats its flow control for each chunk that is taken
    from its buffer. So they are joined there first. Without that buffer, this is only slower.
    """
    while True:
        data, may_go_on = await content.readchunk()
        if waiting := getattr(content, "_buffer", None):
            joined = b"".join(waiting)
            waiting.clear()
            waiting.append(joined)
            data += content.read_nowait()
        if data or not may_go_on:
            return data


async def _read_into(body: bytearray, reply: aiohttp.ClientResponse, most: int) -> bool:
    """Whether the reply ended within `most` bytes."""
    while len(body) <= most and (chunk := await reply.content.readany()):
        body += chunk
    return len(body) <= most


async def _pass_on(decoder: Decoder, context: ProviderContext) -> None:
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
