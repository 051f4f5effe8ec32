"""Functions that the model may call, and one round of calling them."""

import asyncio
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from pydantic import ConfigDict, Field, create_model

from dripstone.attempts import ToolCall, clip
from dripstone.corrections.requests import listed
from dripstone.errors import ConfigurationError, ModelRetry
from dripstone.functions import Function, in_thread
from dripstone.messages import Message, Part
from dripstone.model import Capabilities, RunContext
from dripstone.output.conform import Conformer
from dripstone.output.output_type import OutputType
from dripstone.output.validation import Invalid
from dripstone.parsing.parser import Malformed, ParserContext, Unclosed
from dripstone.prompts import content_for
from dripstone.run.tool_results import ResultWriter, mask_of
from dripstone.run.traces import span


class Tool:
    def __init__(self, function: Callable[..., Any]) -> None:
        import docstring_parser  # only agents with tools need it

        self._function = Function(function)
        self.name = self._function.name
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise ConfigurationError(
                f"{self.name!r} cannot name a tool. Use a function whose name has up to 64 ASCII "
                "letters, digits and underscores."
            )
        self._mask = mask_of(self._function.return_type)
        doc = docstring_parser.parse(self._function.doc)
        self.description = (doc.description or "").strip()
        self.arguments = self._arguments_type({p.arg_name: p.description for p in doc.params})

    def _arguments_type(self, descriptions: Mapping[str, str | None]) -> OutputType:
        parameters = self._function.parameters
        written = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
        try:
            hints = {name: self._function.resolved(each) for name, each in written.items()}
        except NameError as error:
            raise ConfigurationError(
                f"The tool {self.name} has an annotation that cannot be resolved: {error}. "
                "Define that type at the top level of the module."
            ) from None
        fields: dict[str, Any] = {}
        for at, parameter in enumerate(parameters):
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise ConfigurationError(
                    f"The tool {self.name} takes {parameter}. Name each of its parameters."
                )
            # Under an alias, a parameter may have any name, such as `schema` or `_id`.
            described: dict[str, Any] = {"validation_alias": parameter.name}
            if description := descriptions.get(parameter.name):
                described["description"] = description
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"p{at}"] = (
                Annotated[hints.get(parameter.name, Any), Field(**described)],
                default,
            )
        config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
        return OutputType(create_model(self.name, __config__=config, **fields))

    async def run(
        self, arguments: Any, context: RunContext, can: Capabilities
    ) -> str | tuple[Part, ...]:
        positional, named = [], {}
        for parameter, (_, value) in zip(self._function.parameters, arguments, strict=True):
            if parameter.kind is inspect.Parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                named[parameter.name] = value
        writer = ResultWriter(self.name, context.limits, self._mask)
        parts = await writer.parts(
            await self._function.call(context, positional, named, writer.take)
        )
        if len(parts) == 1 and isinstance(parts[0], str):
            content: str | tuple[Part, ...] = parts[0]
        else:
            content = await in_thread(lambda: content_for(parts, can))
        writer.require_within_limit(len(Message("tool", content).text.encode(errors="replace")))
        return content


class _Exited(Exception):
    """Carries SystemExit out of a task, where it would stop the event loop."""


class ToolRound:
    """Answers each call of one turn. They run at the same time."""

    def __init__(
        self,
        tools: Mapping[str, Tool],
        nulls_omit: Mapping[str, bool],
        context: RunContext,
        capabilities: Capabilities,
        parsing: ParserContext,
        validation_context: Any,
    ) -> None:
        self._tools, self._nulls_omit, self._capabilities = tools, nulls_omit, capabilities
        self._context, self._parsing, self._validation_context = (
            context,
            parsing,
            validation_context,
        )

    async def answer(self, calls: Sequence[ToolCall], output_tool: str | None) -> list[Message]:
        parsed = [self._parse(call) for call in calls]
        if any(isinstance(each, Unclosed) for each in parsed):
            # Some servers call a turn complete when they have cut it off.
            problem = "Not run: the arguments of a call end before they are closed. Call again."
            return [_error(call, problem) for call in calls]
        tasks = [
            asyncio.ensure_future(self._answer(call, data, output_tool))
            for call, data in zip(calls, parsed, strict=True)
        ]
        try:
            return await asyncio.gather(*tasks)
        except _Exited as exited:
            raise exited.args[0] from None
        finally:
            if unfinished := [task for task in tasks if task.cancel()]:
                await asyncio.gather(*unfinished, return_exceptions=True)

    def _parse(self, call: ToolCall) -> Any:
        try:
            data = self._parsing.unquote(self._parsing.parse(call.arguments.strip() or "{}"))
        except Malformed as error:
            return error
        return {} if data is None else data

    async def _answer(self, call: ToolCall, data: Any, output_tool: str | None) -> Message:
        tool = self._tools.get(call.name)
        if call.name == output_tool:
            return _error(call, "Not accepted yet. Read the other results, then answer again.")
        if tool is None:
            known = ", ".join(self._tools) or "none"
            return _error(
                call, f"There is no tool {clip(call.name, 80)!r}. The tools are: {known}."
            )
        if isinstance(data, Malformed):
            return _error(call, f"The arguments are not valid JSON: {data}. Call again.")
        conformer = Conformer(self._parsing, self._nulls_omit[call.name])
        try:
            data = conformer.conform(data, tool.arguments.shape)
            arguments = tool.arguments.validate(
                data, self._validation_context, conformer.needs_audit
            )
        except Invalid as invalid:
            return _error(call, f"The arguments are not valid:\n{listed(invalid.problems)}")
        with span("execute_tool", call.name) as traced:
            traced.tool(call)
            try:
                content = await tool.run(arguments, self._context, self._capabilities)
            except ModelRetry as retry:
                return _error(call, clip(str(retry), 4000))
            except SystemExit as error:
                raise _Exited(error) from None
            result = Message("tool", content, answers=call)
            traced.content("gen_ai.tool.call.result", result.text)
        return result


def _error(call: ToolCall, text: str) -> Message:
    return Message("tool", text, answers=call, is_error=True)
