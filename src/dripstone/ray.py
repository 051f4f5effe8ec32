"""A Ray Data stage over `Agent.map`. Ray does the scheduling, and redoes a dead worker's rows."""

from collections.abc import Sequence
from typing import Any

from dripstone.agent import Agent
from dripstone.attempts import Usage
from dripstone.errors import ConfigurationError
from dripstone.output.output_type import OutputType
from dripstone.output.serialise import as_json_bytes, as_json_text
from dripstone.readers.quotations import quotations, with_spans
from dripstone.results import RunResult
from dripstone.sources.source import Source

__all__ = ["extract"]

COLUMNS = ("output", "error", "usage")
_USAGE = {
    **dict.fromkeys(("input_tokens", "output_tokens"), "int64"),
    "unreported": "bool",
    **dict.fromkeys(("cache_read_tokens", "cache_write_tokens", "reasoning_tokens"), "int64"),
    "cost": "float64",
}


def extract(
    dataset: Any,
    agent: Agent[Any],
    *,
    column: str = "text",
    many: bool = False,
    evidence: bool = False,
    merge_on: str | Sequence[str] | None = None,
    concurrency: int = 8,
    timeout: float | None = None,
    batch_size: int = 128,
    **ray_options: Any,
) -> Any:
    """The same rows, with `output` (JSON text), `error` and `usage` for the prompt in `column`.

    Bytes are a file, and become a `Source`. With `evidence`, so does text, and the column
    `evidence` has each value's quotation as JSON text. `merge_on` makes text a `Source` too.
    `concurrency` is for each worker. `ray_options` go to `Dataset.map_batches`.
    """
    added = (*COLUMNS, "evidence") if evidence else COLUMNS
    # Made here too, so that a mistake shows before any worker starts.
    agent._options(None, timeout, None, merge_on, many=many)
    wants_source = evidence or bool(merge_on)

    def stage(table: Any) -> Any:
        import pyarrow

        names = table.column_names
        if column not in names or set(added) & set(names):
            raise ConfigurationError(
                f"The dataset must have the column {column!r} and none of {added}, but it has "
                f"{names}. Pass column=, or rename them."
            )
        outputs, errors, usages, quoted = [], [], [], []
        prompts = (_as_prompt(cell, wants_source) for cell in table[column].to_pylist())
        output_type = agent._prepared.output
        for outcome in agent.map(
            prompts, many=many, concurrency=concurrency, timeout=timeout, merge_on=merge_on
        ):
            result, error = outcome.result, outcome.error
            outputs.append(result and _as_text(result.output, output_type, many))
            errors.append(error and f"{type(error).__name__}: {error}")
            usages.append(_as_row(outcome.usage))
            if evidence:
                quoted.append(result and _evidence_as_text(result, output_type, many))
        usage_columns = [(name, pyarrow.type_for_alias(kind)) for name, kind in _USAGE.items()]
        # Typed, so that a block with no errors has the same schema as one with only errors.
        table = table.append_column("output", pyarrow.array(outputs, pyarrow.string()))
        table = table.append_column("error", pyarrow.array(errors, pyarrow.string()))
        if evidence:
            table = table.append_column("evidence", pyarrow.array(quoted, pyarrow.string()))
        return table.append_column("usage", pyarrow.array(usages, pyarrow.struct(usage_columns)))

    return dataset.map_batches(stage, batch_format="pyarrow", batch_size=batch_size, **ray_options)


def _as_prompt(cell: Any, wants_source: bool) -> Any:
    if isinstance(cell, bytes):
        return Source(cell)
    return Source(text=cell) if wants_source and isinstance(cell, str) else cell


def _evidence_as_text(result: RunResult[Any], output_type: OutputType | None, many: bool) -> str:
    if output_type is None:
        return "{}"
    _, spans = with_spans(result, output_type.as_list if many else output_type)
    return as_json_text(quotations(spans))


def _as_text(output: Any, output_type: OutputType | None, many: bool) -> str:
    if output_type is None:
        return str(output.text)
    return as_json_bytes(output, output_type, many=many).decode()


def _as_row(usage: Usage) -> dict[str, Any]:
    row = {name: getattr(usage, name) for name in _USAGE}
    return row | {"cost": row["cost"] if row["cost"] is None else float(row["cost"])}
