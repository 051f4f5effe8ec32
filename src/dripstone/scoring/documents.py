"""Groups the records of an output and of the truth by the document that they are about."""

from dripstone.attempts import clip
from dripstone.errors import ConfigurationError, Use
from dripstone.scoring.records import Row

type Documents = dict[str, list[Row]]

USUAL_KEYS = ("_source", "source", "id")  # the first is written beside a field called `source`
_NAME_A_KEY = Use("key=", "name the column that identifies a document with {}")


def by_document(
    output: list[Row], truth: list[Row], key: str | None
) -> tuple[Documents, Documents]:
    """The rows of the output and of the truth, each grouped by the value of the key.

    The key is taken out of the rows, since it is not scored. If each side is about one document, no
    key is needed, and that document is named "".
    """
    sides = [rows for rows in (output, truth) if rows]
    keys = [key] if key else USUAL_KEYS
    shared = next((each for each in keys if all(_column(rows, each) for rows in sides)), None)
    if shared:
        given, true = _grouped(output, shared, "output"), _grouped(truth, shared, "truth")
        if not given or given.keys() & true.keys():
            return given, true
        cause = (
            f"No {shared} is in both the output and the truth. The output has "
            f"{clip(', '.join(given), 100)}, and the truth has {clip(', '.join(true), 100)}."
        )
    else:
        cause = f"The output and the truth do not both have {key or 'source or id'}."
    if key or not all(map(_is_one_document, sides)):
        raise ConfigurationError(cause, _NAME_A_KEY)
    truth = [{name: row[name] for name in row if name != "source"} for row in truth]
    return {"": output} if output else {}, {"": truth}


def _column(rows: list[Row], key: str) -> str | None:
    """The column that is named `key`, preferably in the same case."""
    names = dict.fromkeys(name for row in rows for name in row)
    return key if key in names else next((n for n in names if n.casefold() == key.casefold()), None)


def _is_one_document(rows: list[Row]) -> bool:
    columns = filter(None, (_column(rows, key) for key in USUAL_KEYS))
    return all(len({_name(row.get(column)) for row in rows}) == 1 for column in columns)


def _grouped(rows: list[Row], key: str, side: str) -> Documents:
    column = _column(rows, key) or key
    documents: Documents = {}
    for number, row in enumerate(rows, 1):
        if not (name := _name(row.get(column))):
            cause = f"Record {number} of the {side} has no {key}: {clip(str(row), 100)}"
            raise ConfigurationError(cause, "give it one", _NAME_A_KEY)
        documents.setdefault(name, []).append({n: row[n] for n in row if n != column})
    return documents


def _name(value: object) -> str:
    """A document's name as text. Its case is kept, since two files may differ in nothing else."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()
