"""A shop's assistant, with a tool, a typed answer, live tool calls and history in SQLite.

uvicorn examples.chat:app
curl -N localhost:8000/chats/ada --json '{"text": "What does a clamp cost?"}'
"""

import os
import sqlite3
from contextlib import closing
from decimal import Decimal
from typing import Annotated

from fastapi import Body, FastAPI, Response
from pydantic import BaseModel, TypeAdapter

from dripstone import Agent, Message, ModelRetry, RunResult
from dripstone.web import sse_response

PRICES = {"clamp": Decimal("22.50"), "workbench": Decimal("340.00")}
HISTORY = TypeAdapter(list[Message])


class Answer(BaseModel):
    reply: str
    total: Decimal | None


def price_of(product: str) -> Decimal:
    """Get the price of a product, by its name in the singular."""
    if product not in PRICES:
        raise ModelRetry(f"We sell only: {', '.join(PRICES)}")
    return PRICES[product]


def query(sql: str, *values: str) -> list[tuple[str]]:
    with closing(sqlite3.connect("chats.sqlite")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY, history TEXT)")
        return database.execute(sql, values).fetchall()


model = os.environ.get("DRIPSTONE_MODEL", "openai/gpt-6-luna")
agent = Agent(model, output_model=Answer, tools=[price_of])
app = FastAPI()


@app.post("/chats/{chat}")  # a real application checks that this chat is the caller's
def say(chat: str, text: Annotated[str, Body(embed=True, min_length=1)]) -> Response:
    def save(result: RunResult[Answer]) -> None:
        query("REPLACE INTO chats VALUES (?, ?)", chat, HISTORY.dump_json(result.history).decode())

    rows = query("SELECT history FROM chats WHERE id = ?", chat)
    stream = agent(text, history=HISTORY.validate_json(rows[0][0]) if rows else None)
    return sse_response(stream, on_complete=save, reveal=["arguments", "results"])
