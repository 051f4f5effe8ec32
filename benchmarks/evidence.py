"""How well values are placed, with no model: python -m benchmarks.evidence TRUTH_FOLDER

The folder has `spellings.jsonl` and `receipts.jsonl`. The generators are the tests' own.
"""

import sys
from pathlib import Path

from tests.evidence_data import (
    LAYOUTS,
    near_misses,
    placed_in_own_record,
    receipt_values,
    span_of,
    spelling_values,
)


def main(folder):
    spellings, receipts = spelling_values(folder), receipt_values(folder)
    for name, cases in {"Spellings": spellings, "Receipts' dates and totals": receipts}.items():
        placed = sum(span_of(value, text) is not None for text, value in cases)
        print(f"{name}: {placed} of {len(cases)} placed")
    misses = near_misses(folder, 5000, seed=1)
    placed = [(text, value) for text, value in misses if span_of(value, text)]
    print(f"Near misses: {len(placed)} of {len(misses)} placed", *placed[:10])
    for layout in LAYOUTS:
        results = [placed_in_own_record(layout, seed, 200) for seed in range(100, 120)]
        right, count = map(sum, zip(*results, strict=True))
        print(f"Shuffled records, {layout}: {right / count:.2%} of {count} in their own record")


main(Path(sys.argv[1]))
