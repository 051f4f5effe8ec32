"""The JSON form of a `Message`. Users store it, so any change to it needs a new version.

Only Pydantic's hooks on `Message` and the journal import this, which keeps `messages` light.
"""

import base64
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec
from pydantic import Field, GetCoreSchemaHandler, with_config
from pydantic_core import PydanticSerializationUnexpectedValue, SchemaSerializer, core_schema

from dripstone.attempts import Replay, ToolCall
from dripstone.errors import PromptError
from dripstone.media import Document, Image

VERSION: Literal[1] = 1

# A provider's own turn can hold tool arguments, whose numbers must keep their digits.
encode_exactly = msgspec.json.Encoder(
    decimal_format="number", enc_hook=lambda written: Decimal(repr(written))
).encode
decode_exactly = msgspec.json.Decoder(
    float_hook=lambda text: float(text) if repr(float(text)) == text else Decimal(text)
).decode


@with_config(extra="forbid")
class StoredMedia(TypedDict):
    type: Literal["image", "document"]
    name: str
    media_type: str
    url: NotRequired[Annotated[str, Field(pattern="^(?i:https?)://")]]  # else it would be a path
    base64: NotRequired[str]


@with_config(extra="forbid")
class StoredCall(TypedDict):
    name: str
    arguments: str
    id: str


@with_config(extra="forbid")
class StoredReplay(TypedDict):
    origin: str
    json: str  # as text, so that no database sorts its keys or rounds its numbers


@with_config(extra="forbid")
class StoredMessage(TypedDict):
    version: NotRequired[Literal[1]]
    role: Literal["user", "assistant", "tool"]
    content: str | list[str | StoredMedia]
    tool_calls: NotRequired[list[StoredCall]]
    answers: NotRequired[StoredCall]
    is_error: NotRequired[bool]
    replay: NotRequired[StoredReplay]


def message_schema(kind: type, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
    """`kind` is `Message`, whose module imports this one."""

    def load(value: Any, validate: core_schema.ValidatorFunctionWrapHandler) -> Any:
        if isinstance(value, kind):
            return value
        if isinstance(value, dict) and value.get("version", VERSION) != VERSION:
            raise ValueError(
                f"This message is stored in version {value['version']!r}, and this release of "
                f"Dripstone reads version {VERSION}. Upgrade Dripstone."
            )
        return kind(**_fields_of(validate(value)))

    def dump(value: Any) -> StoredMessage:
        if not isinstance(value, kind):  # in a union, this leaves it to the other arms
            raise PydanticSerializationUnexpectedValue("Expected a Message")
        return stored_message(value)

    stored = handler.generate_schema(StoredMessage)
    writer = core_schema.plain_serializer_function_ser_schema(dump, return_schema=stored)
    return core_schema.no_info_wrap_validator_function(load, stored, serialization=writer)


@cache
def message_serializer(kind: type) -> SchemaSerializer:
    writer = core_schema.plain_serializer_function_ser_schema(stored_message)
    return SchemaSerializer(core_schema.is_instance_schema(kind, serialization=writer))


def stored_message(message: Any) -> StoredMessage:
    content = message.content
    stored = StoredMessage(
        version=VERSION,
        role=message.role,
        content=_storable(content) if isinstance(content, str) else [*map(stored_part, content)],
    )
    if message.tool_calls:
        stored["tool_calls"] = [*map(_stored_call, message.tool_calls)]
    if message.answers:
        stored["answers"] = _stored_call(message.answers)
    if message.is_error:
        stored["is_error"] = True
    if replay := message.replay:
        stored["replay"] = {"origin": replay.origin, "json": encode_exactly(replay.data).decode()}
    return stored


def _fields_of(stored: StoredMessage) -> dict[str, Any]:
    content, answers, replay = stored["content"], stored.get("answers"), stored.get("replay")
    return {
        "role": stored["role"],
        "content": content if isinstance(content, str) else tuple(map(part_of, content)),
        "tool_calls": tuple(ToolCall(**call) for call in stored.get("tool_calls", ())),
        "answers": answers and ToolCall(**answers),
        "is_error": stored.get("is_error", False),
        "replay": replay and Replay(replay["origin"], decode_exactly(replay["json"])),
    }


def _storable(text: str) -> str:
    """JSON cannot hold half an emoji, which JavaScript's `slice` may leave in a prompt."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _stored_call(call: ToolCall) -> StoredCall:
    return {"name": call.name, "arguments": call.arguments, "id": call.id}


def stored_part(part: str | Image | Document) -> str | StoredMedia:
    if isinstance(part, str):
        return _storable(part)
    stored = StoredMedia(
        type="image" if isinstance(part, Image) else "document",
        name=part.name,
        media_type=part.media_type,
    )
    return {**stored, "url": part.url} if part.url else {**stored, "base64": part.base64}


def part_of(stored: str | StoredMedia) -> str | Image | Document:
    if isinstance(stored, str):
        return stored
    kind = Image if stored["type"] == "image" else Document
    source = stored.get("url") or base64.b64decode(stored.get("base64", ""), validate=True)
    try:
        return kind(source, media_type=stored["media_type"], name=stored["name"])
    except PromptError as error:
        raise ValueError(error.cause) from None  # which Pydantic reports with its place
