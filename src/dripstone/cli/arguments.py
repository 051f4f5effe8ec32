"""The command's options and help. It imports little, so that `--help` is quick."""

import argparse
import os
from collections.abc import Sequence

from dripstone import __version__
from dripstone.cli.pages import PageRanges

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
FORMATS = ("json", "jsonl", "csv", "tsv", "xlsx")
_ENCODING = "of text that is not Unicode, such as cp1251; by default it is guessed"
_PAGES = "only these pages, slides or sheets, as in 1-3,7,10-"

EPILOG = """\
examples:
  dripstone extract letter.txt --schema 'name, age int: in years'
  dripstone extract minutes.pdf --schema 'task, owner, due date?' --many
  dripstone extract invoices/ --schema billing:Invoice -m openai/gpt-6-luna -o out.csv
  dripstone extract reviews.csv --column text --schema review.json --format jsonl
  dripstone extract tickets.xlsx -c subject -c body -s 'urgent bool' -o out.xlsx
  dripstone extract invoices/ --schema billing:Invoice --explode lines -o lines.csv
  dripstone extract invoices/ --schema billing:Invoice --evidence --review review/ -o out.csv
  dripstone extract report.pdf --schema 'firm, jobs int' --many --pages 3-40 --dry-run
  cat note.txt | dripstone extract --schema 'topics str[]' --prompt 'At most three.'
  dripstone read contract.docx
  dripstone score out.csv truth.xlsx --against earlier.csv

schema shorthand:
  Fields are `name [mark] [type][: description]`, between commas or on lines of their own.
  Types: str (default), int, float, decimal, bool, date, datetime.
  Choices stand between bars, as in `mood good|bad`.
  Add [] for a list, and ? if the value may be missing.
  Each value is checked against its document. The mark `copied` says that it must be
  written there, and `inferred` that it is the model's own, as in `summary inferred`.

exit codes:
  0 done             1 no valid answer   2 wrong usage      3 unreadable input or output
  4 provider failed  5 limit or timeout  6 some documents failed            130 interrupted
"""


def _row_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("rows are counted from 1")
    return int(text)


def _part_size(text: str) -> int:
    from dripstone.sources.source import SMALLEST_PART  # here, so that --help is quick

    if not text.isdecimal() or int(text) < SMALLEST_PART:
        raise argparse.ArgumentTypeError(f"a part has {SMALLEST_PART} characters or more")
    return int(text)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "dripstone",
        description="Turn documents into validated records with a language model.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    version, about = f"dripstone {__version__}", "show the version and exit"
    parser.add_argument("--version", action="version", version=version, help=about)
    commands = parser.add_subparsers(dest="command", required=True)
    extract = commands.add_parser(
        "extract",
        help="extract records from files, folders, tables or stdin",
        description="Extract records from text, PDF, Office, HTML, mail, images, tables or stdin.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = extract.add_argument_group("input").add_argument
    add("inputs", nargs="*", metavar="FILE", help="files and folders; - or nothing reads stdin")
    add("--encoding", help=_ENCODING)
    add("--pages", type=PageRanges.parse, metavar="RANGES", help=_PAGES)
    add("--part-size", type=_part_size, metavar="N", help="the most characters for one call")
    add("--skip-scanned-pages", action="store_true", help="read a PDF without its textless pages")

    add = extract.add_argument_group("tables (CSV, TSV, Excel, JSON Lines)").add_argument
    add("-c", "--column", action="append", help="a document in each row; may be repeated")
    add("--header-row", type=_row_number, metavar="N", help="default: the row that names COLUMN")
    add("--trust-quotes", action="store_true", help="a quoted cell may hold what looks like rows")

    add = extract.add_argument_group("what to extract").add_argument
    add("-s", "--schema", required=True, help="shorthand, a JSON Schema file, or module:Class")
    add("--many", action="store_true", help="a list of records from each document")
    add(
        "--merge-on", action="append", metavar="FIELD", help="join records that agree in each FIELD"
    )
    add("--drop-invalid", action="store_true", help="accept a list without its invalid items")
    add("-p", "--prompt", help="instructions for the model")

    add = extract.add_argument_group("model").add_argument
    add(
        "-m",
        "--model",
        default=os.environ.get("DRIPSTONE_MODEL") or DEFAULT_MODEL,
        help=f"provider/model (default: $DRIPSTONE_MODEL, or else {DEFAULT_MODEL})",
    )
    add("--fallback", action="append", metavar="MODEL", help="a model to turn to; may be repeated")
    add("--base-url", metavar="URL", help="the address of the model's server")
    add("--temperature", type=float, metavar="T", help="default: the provider's")
    add("--max-tokens", type=int, metavar="N", help="the longest reply")
    add("--max-iter", type=int, default=4, metavar="N", help="calls for a document (default: 4)")
    add("--timeout", type=float, metavar="SECONDS", help="for each document")

    add = extract.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE", help="written only by a run with no failures")
    add("-f", "--format", choices=FORMATS, help="default: by FILE's ending, or json")
    add("--explode", metavar="FIELD", help="a row for each item of this list")
    add("--dry-run", action="store_true", help="estimate parts, tokens and cost; call no model")

    evidence = extract.add_argument_group("evidence (each value is looked for in its document)")
    add = evidence.add_mutually_exclusive_group().add_argument
    add("--evidence", action="store_true", help="add each value's quotation and page")
    add("--no-evidence", action="store_true", help="accept values that are not in the document")
    evidence.add_argument("--review", metavar="FOLDER", help="write a page to check the run on")

    add = extract.add_argument_group("many documents, or a long one").add_argument
    add(
        "-j",
        "--concurrency",
        type=int,
        metavar="N",
        help="calls at a time (default: 8; 16 for one document; 1 for local/)",
    )
    add("--journal", metavar="FILE", help="keep results here, and never pay for them again")
    add("--requests-per-minute", type=float, metavar="N", help="a cap on the rate")
    add("--tokens-per-minute", type=float, metavar="N", help="a cap on the rate")
    add(
        "--max-outage",
        type=float,
        metavar="SECONDS",
        help="to wait for the provider (default: 600 for many documents)",
    )
    add("--max-total-tokens", type=int, metavar="N", help="stop when this many are used")
    add("--max-cost", type=float, metavar="DOLLARS", help="stop when this much is spent")

    about = "print the text that a model would get from each file"
    add = commands.add_parser("read", help=about, description=f"{about.capitalize()}.").add_argument
    add("inputs", nargs="+", metavar="FILE", help="files and folders; - reads stdin")
    add("--encoding", help=_ENCODING)
    add("--pages", type=PageRanges.parse, metavar="RANGES", help=_PAGES)

    about = "compare what extract wrote with the true values"
    add = commands.add_parser(
        "score", help=about, description=f"{about.capitalize()}."
    ).add_argument
    add("output", metavar="OUTPUT", help="JSON, JSON Lines, CSV, TSV or Excel; - reads stdin")
    add("truth", metavar="TRUTH", help="in any of those formats; only its fields are scored")
    add("--against", metavar="EARLIER", help="an earlier output: show what is fixed and broken")
    add("--key", metavar="COLUMN", help="what names a document (default: source, or else id)")
    add("--encoding", help=_ENCODING)
    add("-f", "--format", choices=("text", "json"), default="text", help="json has every mistake")

    arguments = parser.parse_args(argv)
    if arguments.command == "extract":
        if (arguments.header_row or arguments.trust_quotes) and not arguments.column:
            extract.error("--header-row and --trust-quotes need --column")
        if arguments.pages and arguments.column:
            extract.error("--pages cannot be used with --column, since a row has no pages")
        if arguments.merge_on and not arguments.many:
            extract.error("--merge-on needs --many")
    return arguments
