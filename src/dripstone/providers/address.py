"""The base URL for a vendor, from what the caller gave, the environment and the vendor's row."""

import os
import re

from yarl import URL

from dripstone.errors import ConfigurationError, Use
from dripstone.providers.vendors import Vendor

# Vertex has a host for each region, and these for the locations that are not regions.
_VERTEX_HOSTS = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}


def base_url(name: str, vendor: Vendor, given: str | None) -> URL:
    text = given or os.environ.get(vendor.url_variable) or _filled(vendor.url, name, vendor)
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
    if vendor.pasted and (pasted := re.search(vendor.pasted, path)):
        path = path[: pasted.start()] + vendor.suffix
        if re.match(r"\d{4}-", url.query.get("api-version", "")):
            url = url.without_query_params("api-version")  # Azure's v1 paths take no dated one
    elif not re.search(r"/v\d\w*(/projects/[^/]+/locations/[^/]+)?$", path):
        path = path.removesuffix(vendor.suffix.rpartition("/")[0]) + vendor.suffix
    if "/projects/" not in path:
        path += _filled(vendor.scope, name, vendor)
    return url.with_path(path, encoded=True, keep_query=True)


def _filled(template: str, name: str, vendor: Vendor) -> str:
    """The template, with each `{place}` read from the environment."""

    def fill(match: re.Match[str]) -> str:
        if match[1] != "vertex_host":
            return _place(match[1], name, vendor)
        location = _place("location", name, vendor)
        return _VERTEX_HOSTS.get(location, f"{location}-aiplatform.googleapis.com")

    return re.sub(r"\{(\w+)\}", fill, template)


def _place(place: str, name: str, vendor: Vendor) -> str:
    variables = vendor.places[place]
    # A region becomes part of the host's name, where a dot or a slash would lead the key elsewhere.
    form = r"[a-z0-9][a-z0-9.:-]*" if place == "project" else r"[a-z0-9-]+"
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            if not re.fullmatch(form, value):
                raise ConfigurationError(
                    f"{variable} is {value!r}, which is not the id of a {place}.", "correct it"
                )
            return value
    if place == "location":
        return "global"
    raise ConfigurationError(
        f"{name}/ needs a {place}.",
        f"set {' or '.join(variables)}",
        Use("base_url", "pass the whole address as {}"),
    )
