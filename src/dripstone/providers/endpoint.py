"""The address, credentials, proxy and certificates for one vendor, from arguments and variables."""

import asyncio
import inspect
import os
import re
import ssl
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from dripstone.attempts import clip
from dripstone.errors import ConfigurationError, DripstoneError, ProviderError, Use
from dripstone.providers.address import base_url
from dripstone.providers.vendors import BEARER, Vendor

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_TOKENS_KEPT = 4096  # to scrub from errors: more than there can be requests in flight

type KeyFunction = Callable[[], str | Awaitable[str]]


@dataclass(frozen=True, repr=False)
class Access:
    """What the caller said about how to reach the vendor."""

    base_url: str | None
    api_key: str | KeyFunction | None
    headers: Mapping[str, str]


class Endpoint:
    """Its repr shows nothing, so credentials stay out of tracebacks that print locals."""

    def __init__(self, name: str, vendor: Vendor, access: Access) -> None:
        url = base_url(name, vendor, access.base_url)
        self._secrets = [url.password or "", *url.query.values(), *access.headers.values()]
        self._tokens: deque[str] = deque(maxlen=_TOKENS_KEPT)
        self.headers = _Hidden({"Content-Type": "application/json", **vendor.headers})
        # Compression would cost CPU, and make proxies hold fragments back.
        self.headers |= {"Accept-Encoding": "identity", "User-Agent": "dripstone"}
        for variable, header in vendor.header_variables.items():
            if value := os.environ.get(variable):
                self.headers[header] = value
        self._key_function = access.api_key if callable(access.api_key) else None
        # What expires is a bearer token, on a vendor that takes both those and keys.
        headers = [*vendor.keys.values()] or [BEARER]
        self._token_header = BEARER if BEARER in headers else headers[0]
        if self._key_function is None:
            self._authorise(name, vendor, access)
        self.headers |= access.headers
        for header in self.headers:
            if not _fits_a_header(self.headers[header]):
                raise ConfigurationError(
                    f"The value for the {header} header has a line break or a character outside "
                    "ASCII. Check how the key was copied."
                )
        has_bearer = BEARER in self.headers or (self._key_function and self._token_header == BEARER)
        self._base = url.with_user(None) if has_bearer else url
        self._urls: dict[str, URL] = {}
        self.proxy = _proxy_for(url)
        self._secrets.append((self.proxy and self.proxy.password) or "")
        self.ssl: ssl.SSLContext | bool = True
        if url.scheme == "https":
            bundle = next(filter(None, map(os.environ.get, _CA_VARIABLES)), None)
            self.ssl = _ssl_context(bundle, os.environ.get("SSL_CERT_DIR") or None)

    def _authorise(self, name: str, vendor: Vendor, access: Access) -> None:
        if not isinstance(access.api_key, str | None):
            raise ConfigurationError(
                f"api_key is a {type(access.api_key).__name__}.",
                "pass a string, or a function that returns one",
            )
        sources = [(access.api_key, next(iter(vendor.keys.values()), BEARER))]
        sources += [(os.environ.get(variable), header) for variable, header in vendor.keys.items()]
        for key, header in sources:
            if key := (key or "").strip():
                self.headers[header] = _credential(header, key)
                self._secrets.append(key)
                return
        if vendor.key_required:
            variables = " or ".join(vendor.keys)
            raise ConfigurationError(
                f"{name}/ needs a key.", f"set {variables}", Use("api_key=", "pass {}")
            )

    async def fresh_headers(self) -> Mapping[str, str]:
        """The headers for one request. If the key is a function, it is asked now."""
        if self._key_function is None:
            return self.headers
        token = await self._token(self._key_function)
        if isinstance(token, DripstoneError):
            raise token
        if token not in self._tokens:
            self._tokens.append(token)
        value = _credential(self._token_header, token)
        return _Hidden({self._token_header: value, **self.headers})

    async def _token(self, function: KeyFunction) -> str | DripstoneError:
        """An error is returned, so that no traceback has the frames that handled credentials."""
        try:
            # A plain function may wait on the network, so it gets a thread.
            is_async = inspect.iscoroutinefunction(function)
            given: object = function() if is_async else await asyncio.to_thread(function)
            token = await given if inspect.isawaitable(given) else given
        except Exception as error:
            detail = clip(self.scrub(f"{type(error).__name__}: {error}"), 500)
            cause = f"The api_key function raised {detail}"
            remedy = "call it on its own to see why it fails"
            if isinstance(error, ConnectionError | TimeoutError):
                return ProviderError(cause, remedy, code="api_key", retryable=True)
            return ConfigurationError(cause, remedy)
        if not isinstance(token, str):
            fault = f"a {type(token).__name__}"
        elif not (token := token.strip()):
            fault = "an empty string"
        elif not _fits_a_header(token):
            fault = "text with a line break or a character outside ASCII"
        else:
            return token
        return ConfigurationError(
            f"The api_key function returned {fault}.", "have it return only the token, as a string"
        )

    def url(self, path: str) -> URL:
        if path not in self._urls:
            route, _, query = path.partition("?")
            url = self._base.with_path(self._base.raw_path.rstrip("/") + route, encoded=True)
            self._urls[path] = url.with_query(self._base.query).extend_query(query)
        return self._urls[path]

    def scrub(self, text: str) -> str:
        """Servers and libraries quote credentials in their errors."""
        # The longest go first, in case one secret is the start of another.
        for secret in sorted([*self._secrets, *self._tokens], key=len, reverse=True):
            if len(secret) >= 6:  # shorter ones are placeholders, and would match ordinary words
                text = text.replace(secret, "[hidden]")
            if len(secret) > 32:  # a long message is clipped, perhaps in the middle of a token
                text = re.sub(rf"{re.escape(secret[:32])}\S*", "[hidden]", text)
        return re.sub(r"(?<=://)[^/\s@]+@", "[hidden]@", text)


class _Hidden(dict[str, str]):
    def __repr__(self) -> str:
        return "<headers>"


def _credential(header: str, key: str) -> str:
    return f"Bearer {key}" if header == BEARER else key


def _fits_a_header(value: str) -> bool:
    return value.isascii() and value.isprintable()


def _proxy_for(url: URL) -> URL | None:
    # aiohttp's own lookup uses a thread for each request, and takes passwords from .netrc.
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise ConfigurationError(
            "The proxy in the environment is not an HTTP proxy. "
            f"Set {url.scheme.upper()}_PROXY to one, or add {url.host} to NO_PROXY."
        )
    return URL(proxy)


@lru_cache(maxsize=8)
def _ssl_context(bundle: str | None, folder: str | None) -> ssl.SSLContext | bool:
    if not (bundle or folder):
        return True
    try:
        return ssl.create_default_context(cafile=bundle, capath=folder)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot load certificates from {bundle or folder}: {error}. "
            f"Check SSL_CERT_DIR, {', '.join(_CA_VARIABLES)}."
        ) from None
