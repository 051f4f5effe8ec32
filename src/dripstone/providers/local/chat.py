"""A request in mistral.rs's terms, and its reply in ours. Nothing here does I/O.

Many chat templates, SmolLM2's among them, drop the tools that mistral.rs hands them. So tools are
described in the system prompt, and earlier calls and their results are written as plain turns.
A grammar then allows two replies: one call that fits a tool's schema, or the answer.
"""

import json
import re
from dataclasses import replace
from itertools import takewhile
from typing import Any

from dripstone.attempts import ToolCall
from dripstone.messages import Message, new_call_id
from dripstone.model import ModelRequest, Schema

DEFAULT_MAX_TOKENS = 4096  # a small model can repeat itself until its context is full
_OPEN, _CLOSE = "<tool_call>", "}]</tool_call>"
_PLAIN_TEXT = "[^<](?s:.*)"  # or a small model imitates the tags around calls and their results
# Free whitespace is slow to write, and small models get stuck in it.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def options_for(request: ModelRequest) -> dict[str, Any]:
    tools = _offered(request)
    system = "\n\n".join(filter(None, [_describe(tools) if tools else "", request.system]))
    messages = [{"role": "system", "content": system}] if system else []
    options: dict[str, Any] = {
        "model": "default",
        "messages": messages + [_turn(message) for message in request.messages],
        "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
        "temperature": request.temperature or 0,
    }
    if tools:
        options |= {"grammar_type": "lark", "grammar": _call_or_answer(request)}
    elif request.output_schema:
        options |= {"grammar_type": "json_schema", "grammar": _grammar(request.output_schema)}
    elif request.messages[-1].role == "tool":
        options |= {"grammar_type": "regex", "grammar": _PLAIN_TEXT}
    return {**options, **request.params, "stream": True}


def repeats_a_call(request: ModelRequest, calls: tuple[ToolCall, ...]) -> bool:
    """Whether the model asks again for a result that it was given since the user last spoke."""
    since = takewhile(lambda message: message.role != "user", reversed(request.messages))
    answered = [message.answers for message in since if message.answers and not message.is_error]
    return any(
        (call.name, call.arguments) == (earlier.name, earlier.arguments)
        for call in calls
        for earlier in answered
    )


def for_the_answer(request: ModelRequest) -> ModelRequest:
    """The same request, with no tool left but the one that gives the answer, if there is one."""
    return replace(request, tools=tuple(t for t in request.tools if t.name == request.output_tool))


class Reply:
    """Tells a tool call from an answer, by holding text back until its beginning shows which."""

    def __init__(self, request: ModelRequest) -> None:
        self._may_be_call = bool(_offered(request))
        self._held = ""

    def feed(self, text: str) -> str:
        """The text that is now known to be part of the answer."""
        self._held += text
        if self._may_be_call and _OPEN.startswith(self._held[: len(_OPEN)]):
            return ""
        self._may_be_call = False
        text, self._held = self._held, ""
        return text

    def close(self) -> tuple[str, tuple[ToolCall, ...]]:
        """The rest of the answer, or else the call, whose arguments may have been cut off."""
        call = re.match(rf'{_OPEN}\[{{"name": "(.*?)", "arguments": (.*)', self._held, re.DOTALL)
        if not call:
            return self._held, ()
        return "", (ToolCall(call[1], call[2].removesuffix(_CLOSE), new_call_id()),)


def _offered(request: ModelRequest) -> tuple[Schema, ...]:
    return () if request.tool_choice == "none" else request.tools


def _describe(tools: tuple[Schema, ...]) -> str:
    listed = [
        {"name": tool.name, "description": tool.description, "parameters": tool.json_schema}
        for tool in tools
    ]
    example = _opening("function_name") + '{"argument": "value"}' + _CLOSE
    return (
        "You have access to the following tools:\n"
        f"<tools>{json.dumps(listed, ensure_ascii=False)}</tools>\n\n"
        f"To call one, reply only with:\n{example}"
    )


def _opening(name: str) -> str:
    """A call is written as SmolLM2 was trained to write it: as a list, here always of one."""
    return f'{_OPEN}[{{"name": "{name}", "arguments": '


def _turn(message: Message) -> dict[str, str]:
    if message.role == "tool":
        return {"role": "user", "content": f"<tool_response>{message.text}</tool_response>"}
    calls = (_opening(call.name) + call.arguments + _CLOSE for call in message.tool_calls)
    return {"role": message.role, "content": message.text + "".join(calls)}


def _grammar(schema: Schema) -> str:
    return json.dumps({**schema.json_schema, "x-guidance": _LAYOUT})


def _call_or_answer(request: ModelRequest) -> str:
    """A grammar in the dialect of Lark that mistral.rs takes, where `%json` embeds a schema."""
    rules = {
        f"call_{index}": f"{json.dumps(_opening(tool.name))} %json {_grammar(tool)} "
        + json.dumps(_CLOSE)
        for index, tool in enumerate(request.tools)
    }
    if request.tool_choice == "auto" and request.output_schema:
        rules["answer"] = f"%json {_grammar(request.output_schema)}"
    elif request.tool_choice == "auto":
        rules["TEXT"] = f"/{_PLAIN_TEXT}/"
    lines = [f"{name}: {rule}" for name, rule in rules.items()]
    return "\n".join([f"start: {' | '.join(rules)}", *lines])
