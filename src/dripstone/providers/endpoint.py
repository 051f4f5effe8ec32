"""The address, credentials, proxy and certificates for one vendor, from arguments and variables."""

import os
import re
import ssl
from collections.abc import Mapping
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from dripstone.errors import ConfigurationError, Use
from dripstone.providers.vendors import BEARER, Vendor

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Endpoint:
    """Its repr shows nothing, so credentials stay out of tracebacks that print locals."""

    def __init__(
        self,
        name: str,
        vendor: Vendor,
        base_url: str | None,
        api_key: str | None,
        extra: Mapping[str, str],
    ) -> None:
        url = _base_url(name, vendor, base_url)
        self._secrets = [url.password or "", *url.query.values(), *extra.values()]
        self.headers = _Hidden({"Content-Type": "application/json", **vendor.headers})
        # Compression would cost CPU, and make proxies hold fragments back.
        self.headers |= {"Accept-Encoding": "identity", "User-Agent": "dripstone"}
        for variable, header in vendor.header_variables.items():
            if value := os.environ.get(variable):
                self.headers[header] = value
        self._authorise(name, vendor, api_key)
        self.headers |= extra
        for header in self.headers:
            if not (self.headers[header].isascii() and self.headers[header].isprintable()):
                raise ConfigurationError(
                    f"The value for the {header} header has a line break or a character outside "
                    "ASCII. Check how the key was copied."
                )
        self._base = url.with_user(None) if BEARER in self.headers else url
        self._urls: dict[str, URL] = {}
        self.proxy = _proxy_for(url)
        self._secrets.append((self.proxy and self.proxy.password) or "")
        self.ssl: ssl.SSLContext | bool = True
        if url.scheme == "https":
            bundle = next(filter(None, map(os.environ.get, _CA_VARIABLES)), None)
            self.ssl = _ssl_context(bundle, os.environ.get("SSL_CERT_DIR") or None)

    def _authorise(self, name: str, vendor: Vendor, api_key: str | None) -> None:
        sources = [(api_key, next(iter(vendor.keys.values()), BEARER))]
        sources += [(os.environ.get(variable), header) for variable, header in vendor.keys.items()]
        for key, header in sources:
            if key := (key or "").strip():
                self.headers[header] = f"Bearer {key}" if header == BEARER else key
                self._secrets.append(key)
                return
        if vendor.key_required:
            variables = " or ".join(vendor.keys)
            raise ConfigurationError(
                f"{name}/ needs a key.", f"set {variables}", Use("api_key=", "pass {}")
            )

    def url(self, path: str) -> URL:
        if path not in self._urls:
            route, _, query = path.partition("?")
            url = self._base.with_path(self._base.raw_path.rstrip("/") + route, encoded=True)
            self._urls[path] = url.with_query(self._base.query).extend_query(query)
        return self._urls[path]

    def scrub(self, text: str) -> str:
        """Servers and libraries quote credentials in their errors."""
        for secret in self._secrets:
            if len(secret) >= 6:  # shorter ones are placeholders, and would match ordinary words
                text = text.replace(secret, "[hidden]")
        return re.sub(r"(?<=://)[^/\s@]+@", "[hidden]@", text)


class _Hidden(dict[str, str]):
    def __repr__(self) -> str:
        return "<headers>"


def _base_url(name: str, vendor: Vendor, given: str | None) -> URL:
    text = given or os.environ.get(vendor.url_variable) or vendor.url
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        variable = [f"set {vendor.url_variable}"] if vendor.url_variable else []
        raise ConfigurationError(
            f"{name}/ needs an http:// or https:// address.", Use("base_url", "pass {}"), *variable
        )
    path = url.raw_path.rstrip("/")
    if not re.search(r"/v\d\w*$", path):
        path = path.removesuffix(vendor.suffix.rpartition("/")[0]) + vendor.suffix
    return url.with_path(path, encoded=True, keep_query=True)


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
