"""The rows of the bank statement that `files.write_pdf` makes, and a stand-in's reading of them.

As a program, it extracts them with markitdown and LangExtract: python -m benchmarks.statement PDF
"""

import json
import re
import sys

from benchmarks.langextract_peer import Peer

SCHEMA = "date date, payee, amount decimal, rate float"
EXAMPLE = "2026-03-05 | Oak Mill | 12.5 | | 0.1"
_ROW = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)[\s|]+(?P<payee>[A-Z]\w+ +[A-Z]\w+)"
    r"[\s|]+(?P<amount>[\d.]+)[\s|]+(?P<rate>\d\.\d+)"
)


def rows_in(text):
    return [found.groupdict() for found in _ROW.finditer(text)]


def main(path):
    from markitdown import MarkItDown

    def extractions(text):
        return [(name, words, None) for row in rows_in(text) for name, words in row.items()]

    peer = Peer(extractions, EXAMPLE)
    values = peer.extract("List every row.", MarkItDown().convert(path).text_content)
    for each in values:
        print(json.dumps([each.extraction_class, each.extraction_text, str(each.char_interval)]))
    print(peer.cpu_seconds)


if __name__ == "__main__":
    main(sys.argv[1])
