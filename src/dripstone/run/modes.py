"""How to ask a provider for a type: as a native schema, an output tool, or in the prompt."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dripstone.corrections.requests import RepairRequest
from dripstone.errors import ConfigurationError
from dripstone.messages import Message
from dripstone.model import Capabilities, ModelRequest, OutputMode, Schema
from dripstone.output.dialects import Translator, in_envelope, nulls_omit
from dripstone.output.output_type import OutputType
from dripstone.output.sketch import Sketch, conventions
from dripstone.parsing.expected import Expected
from dripstone.run.examples import Example, example_turns
from dripstone.run.tools import Tool

OUTPUT_TOOL = "final_answer"


@dataclass(frozen=True)
class RequestForm:
    """A request with only its examples for messages, and what the reply to it should look like."""

    template: ModelRequest
    expected: Expected
    reminder: str = ""
    """What to add to the feedback, where the model would not see the schema otherwise."""

    def request(self, messages: list[Message], stream: bool) -> ModelRequest:
        return replace(self.template, messages=(*self.template.messages, *messages), stream=stream)


class OutputStrategy:
    """Picks the output mode for one type on one provider, and makes its request forms."""

    def __init__(
        self,
        can: Capabilities,
        tools: Mapping[str, Tool],
        base: ModelRequest,
        output: OutputType | None,
        mode: OutputMode | None,
        examples: Sequence[Example],
    ) -> None:
        self._can, self._tools, self._base = can, tools, base
        self.output, self._examples = output, examples
        if output is None:
            self._show_examples(None, None)
            self.first = self.again = RequestForm(self._with_tools(Translator(can)), Expected())
        else:
            self._prepare(output, mode)
        self.tool_nulls = {tool.name: nulls_omit(tool, can) for tool in self.first.template.tools}

    def _prepare(self, output: OutputType, chosen: OutputMode | None) -> None:
        can = self._can
        needs_object = can.dialect != "plain" or chosen == "tool" or not can.native_schema
        self._expected = output.expected(needs_object or bool(self._tools))
        schema = output.json_schema
        if key := self._expected.envelope:
            schema = in_envelope(schema, key)
        translated = Translator(can).translate("", schema)
        enforceable = self._enforceable(translated)
        if chosen == "native" and not enforceable:
            raise ConfigurationError(
                f'output_mode="native" cannot express {output.name} here. Leave it unset.'
            )
        mode = chosen or self._best_mode(enforceable)
        self._show_examples(self._expected.envelope, OUTPUT_TOOL if mode == "tool" else None)
        system = [self._base.system, self._instruction(mode, schema, translated)]
        self._base = replace(self._base, system="\n\n".join(filter(None, system)) or None)
        self.first = self._form(output.name, schema, mode)
        # A model that has tried to answer is done with its tools, so a schema is not in the way.
        self._drops_tools = not chosen and mode == "prompt" and can.native_schema and enforceable
        self._correction_mode: OutputMode = "native" if self._drops_tools else mode
        self.again = self._correction(output.name, schema) if self._drops_tools else self.first

    def repair(self, repair: RepairRequest) -> RequestForm:
        form = self._correction("correction", repair.json_schema())
        return replace(form, expected=replace(form.expected, repair_keys=frozenset(repair.sites)))

    def _correction(self, name: str, schema: dict[str, Any]) -> RequestForm:
        form = self._form(name, schema, self._correction_mode)
        return (
            replace(form, template=replace(form.template, tools=())) if self._drops_tools else form
        )

    def _show_examples(self, envelope: str | None, output_tool: str | None) -> None:
        turns = example_turns(self._examples, envelope, output_tool)
        self._base = replace(self._base, messages=turns, stable_messages=len(turns))

    def _best_mode(self, enforceable: bool) -> OutputMode:
        can = self._can
        if can.native_schema and enforceable and (can.schema_with_tools or not self._tools):
            return "native"
        return "tool" if can.tools and can.forced_tool and can.streams_tools else "prompt"

    def _enforceable(self, schema: Schema) -> bool:
        return schema.strict or self._can.dialect != "anthropic"  # it has no loose native form

    def _instruction(self, mode: OutputMode, schema: dict[str, Any], sent: Schema) -> str:
        sketch, with_formats = Sketch(schema), True
        lead = "Use the tools if you need them. Then reply" if self._tools else "Reply"
        if mode == "tool":
            form = f"Give your final answer by calling {OUTPUT_TOOL}."
        elif mode == "native" and self._can.shows_schema:
            form = ""
        elif mode == "native" and sketch.is_whole:  # the server has the schema, and enforces it
            form, with_formats = f"{lead} with only JSON in this form: {sketch.text}", False
        else:
            form = (
                f"{lead} with only JSON that follows this schema:\n{_text_of(schema)}\n"
                f"Give the data, not the schema, in this form: {sketch.text}"
            )
        schemas = (schema,) if mode == "prompt" else (schema, sent.json_schema)
        return f"{form}\n{conventions(*schemas, with_formats=with_formats)}".strip()

    def _form(self, name: str, json_schema: dict[str, Any], mode: OutputMode) -> RequestForm:
        can, translator = self._can, Translator(self._can)
        if mode == "tool":
            purpose = "Give the final answer."
            schema = translator.translate(OUTPUT_TOOL, json_schema, purpose, can.strict_tools)
            request = self._with_tools(translator)
            request = replace(
                request,
                tools=(*request.tools, schema),
                tool_choice="required" if can.forced_tool else "auto",
                output_tool=OUTPUT_TOOL,
            )
            return RequestForm(request, self._expecting(schema))
        if mode == "native" and self._enforceable(
            schema := translator.translate(name, json_schema)
        ):
            request = replace(self._with_tools(translator), output_schema=schema)
            reminder = "" if can.shows_schema else _text_of(json_schema)
            return RequestForm(request, self._expecting(schema), reminder)
        request = self._with_tools(Translator(can))
        request = replace(request, json_object=can.json_object and not self._tools)
        return RequestForm(request, self._expected, reminder=_text_of(json_schema))

    def _expecting(self, schema: Schema) -> Expected:
        return replace(self._expected, nulls_omit=nulls_omit(schema, self._can))

    def _with_tools(self, translator: Translator) -> ModelRequest:
        strict = self._can.strict_tools
        tools = (
            translator.translate(tool.name, tool.arguments.json_schema, tool.description, strict)
            for tool in self._tools.values()
        )
        return replace(self._base, tools=tuple(tools))


def _text_of(schema: dict[str, Any]) -> str:
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
