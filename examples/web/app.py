"""An invoice filling in live in the browser, each value with its place in the document."""

import argparse
import importlib.util
import os
from pathlib import Path
from typing import Any

import uvicorn
from demo import SAMPLE, replay
from invoice import TASK, Invoice
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dripstone import Agent, PromptError, Source
from dripstone.web import STATIC, sse_response

EMBEDDED = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
# Dripstone reads a long text in parts, so this bounds only the cost: it is about 100 pages.
MAX_CHARACTERS = 300_000
MAX_BYTES = 20_000_000


class Pasted(BaseModel):
    text: str


def default_model() -> str | None:
    has_embedded = importlib.util.find_spec("mistralrs")
    return os.environ.get("DRIPSTONE_MODEL") or (EMBEDDED if has_embedded else None)


async def body_of(request: Request, content_type: str) -> bytes:
    # Another site can post only a form's types here, so it cannot spend the model's tokens.
    if request.headers.get("content-type") != content_type:
        raise HTTPException(415)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            raise HTTPException(413)
    return bytes(body)


async def read(request: Request) -> Response:
    """A file's text. The page shows it, and sends it back as if it had been pasted."""
    data = await body_of(request, "application/octet-stream")
    source = Source(data, name=request.query_params.get("name"))
    try:
        return JSONResponse({"text": await run_in_threadpool(lambda: source.text)})
    except PromptError as error:
        # It is about the visitor's own file. Remedies that need a Python option are left out.
        return JSONResponse({"problem": f"{error.cause} {error.remedy_with({})}"}, 422)


def create_app(model: str | None = None, **options: Any) -> Starlette:
    """With no model, it replays the sample. `options` are the agent's."""
    agent = Agent(
        model or "replay",
        output_model=Invoice,
        system_prompt=TASK,
        **(options if model else {"provider": replay()}),
    )

    async def extract(request: Request) -> Response:
        try:
            text = Pasted.model_validate_json(await body_of(request, "application/json")).text
        except ValidationError:
            raise HTTPException(400) from None
        if len(text) > MAX_CHARACTERS:
            raise HTTPException(413)
        if not text.strip() or (not model and text != SAMPLE):
            raise HTTPException(422)
        return sse_response(agent.stream_partial(Source(text=text)), on_error=print)

    about = {
        "model": model,
        "sample": SAMPLE,
        "maxCharacters": MAX_CHARACTERS,
        "maxBytes": MAX_BYTES,
    }
    return Starlette(
        routes=[
            Route("/about", lambda _: JSONResponse(about)),
            Route("/read", read, methods=["POST"]),
            Route("/extract", extract, methods=["POST"]),
            Mount("/static", StaticFiles(directory=STATIC)),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="provider/model (default: the embedded model)")
    parser.add_argument("--replay", action="store_true", help="replay the sample, with no model")
    parser.add_argument("--base-url")
    parser.add_argument("--port", type=int, default=8000)
    given = parser.parse_args()
    chosen = None if given.replay else given.model or default_model()
    uvicorn.run(create_app(chosen, base_url=given.base_url), host="127.0.0.1", port=given.port)
