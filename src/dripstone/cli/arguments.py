import argparse
import os
from collections.abc import Sequence

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"

EPILOG = """\
examples:
  dripstone extract letter.txt --schema 'name, age int: in years'
  dripstone extract minutes.pdf --schema 'task, owner, due date?' --many
  dripstone extract invoices/ --schema billing:Invoice -m openai/gpt-6-luna -o out.csv
  dripstone extract reviews.csv --column text --schema review.json --format jsonl
  cat note.txt | dripstone extract --schema 'topics str[]' --prompt 'At most three.'

schema shorthand:
  Fields are `name [type][: description]`, between commas or on lines of their own.
  Types: str (default), int, float, decimal, bool, date, datetime.
  Add [] for a list, and ? if the value may be missing.

exit codes:
  0 done             1 no valid answer   2 wrong usage      3 unreadable input or output
  4 provider failed  5 limit or timeout  6 some documents failed            130 interrupted
"""


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "dripstone",
        description="Turn documents into validated records with a language model.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    extract = parser.add_subparsers(dest="command", required=True).add_parser(
        "extract",
        help="extract records from files, folders, tables or stdin",
        description="Extract records from text files, PDFs, images, folders, tables or stdin.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = extract.add_argument_group("input").add_argument
    add("inputs", nargs="*", metavar="FILE", help="files and folders; - or nothing reads stdin")
    add("-c", "--column", help="read a CSV or JSON Lines file, with a document in each row")
    add("--encoding", help="for text that is not UTF-8, UTF-16 or Windows-1252")
    add("--skip-scanned-pages", action="store_true", help="read a PDF without its textless pages")

    add = extract.add_argument_group("what to extract").add_argument
    add("-s", "--schema", required=True, help="shorthand, a JSON Schema file, or module:Class")
    add("--many", action="store_true", help="a list of records from each document")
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
    add("--max-tokens", type=int, metavar="N", help="the longest reply")
    add("--max-iter", type=int, default=4, metavar="N", help="calls for a document (default: 4)")
    add("--timeout", type=float, metavar="SECONDS", help="for each document")

    add = extract.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE", help="written only by a run with no failures")
    add("-f", "--format", choices=["json", "jsonl", "csv"], help="default: by FILE's name, or json")

    add = extract.add_argument_group("many documents").add_argument
    add("-j", "--concurrency", type=int, metavar="N", help="default: 8, or 1 for local/")
    add("--journal", metavar="FILE", help="keep results here, and never pay for them again")
    add("--requests-per-minute", type=float, metavar="N", help="a cap on the rate")
    add("--tokens-per-minute", type=float, metavar="N", help="a cap on the rate")
    add(
        "--max-outage",
        type=float,
        default=600,
        metavar="SECONDS",
        help="to wait for the provider (default: 600)",
    )
    add("--max-total-tokens", type=int, metavar="N", help="stop when this many are used")
    add("--max-cost", type=float, metavar="DOLLARS", help="stop when this much is spent")
    return parser.parse_args(argv)
