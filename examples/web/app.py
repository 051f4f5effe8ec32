"""An invoice filling in live in the browser. Run: python examples/web/app.py [MODEL]"""

import argparse
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Literal

import uvicorn
from demo import SAMPLE, demo_provider
from pydantic import BaseModel, Field
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dripstone import Agent
from dripstone.web import STATIC, sse_response


class Invoice(BaseModel):
    supplier: str
    number: str
    issued: date
    currency: Literal["EUR", "GBP", "USD"]
    total: Decimal
    notes: str = Field(description="Payment terms and remarks")


class Line(BaseModel):
    description: str
    quantity: int = Field(gt=0)
    price: Decimal = Field(description="Of one unit")


class Pasted(BaseModel):
    text: str = Field(min_length=1, max_length=50_000)


def create_app(model: str | None = None, base_url: str | None = None) -> Starlette:
    def agent(output_model: type[BaseModel], task: str) -> Agent:
        return Agent(
            model or "demo",
            provider=None if model else demo_provider(),
            base_url=base_url,
            output_model=output_model,
            system_prompt=task,
            max_iter=3,
        )

    starts = {
        "form": agent(Invoice, "Extract the invoice's details.").stream_partial,
        "table": agent(Line, "Extract every line of the invoice.").stream_iterable,
    }

    async def extract(request: Request) -> Response:
        # Another site cannot post JSON here, so it cannot spend the model's tokens.
        if request.headers.get("content-type") != "application/json":
            return Response(status_code=415)
        try:
            start = starts[request.path_params["part"]]
            text = Pasted.model_validate_json(await request.body()).text
        except (KeyError, ValueError):
            return Response(status_code=422)
        return sse_response(start(text, timeout=300), on_error=print)

    about = {"model": model or "scripted demo", "sample": SAMPLE}
    return Starlette(
        routes=[
            Route("/", lambda _: FileResponse(Path(__file__).with_name("index.html"))),
            Route("/about", lambda _: JSONResponse(about)),
            Route("/extract/{part}", extract, methods=["POST"]),
            Mount("/static", StaticFiles(directory=STATIC)),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="provider/model (default: a scripted stand-in)")
    parser.add_argument("--base-url")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    uvicorn.run(create_app(options.model, options.base_url), host="127.0.0.1", port=options.port)
