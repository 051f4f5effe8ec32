"""What `--pages 1-3,7,10-` selects."""

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass

_RANGE = re.compile(r"\s*([0-9]{1,9})\s*(-\s*([0-9]{1,9})?)?\s*").fullmatch


@dataclass(frozen=True)
class PageRanges:
    ranges: tuple[tuple[int, int | None], ...]
    """The first and last page of each. None stands for the document's last."""

    @classmethod
    def parse(cls, text: str) -> PageRanges:
        from dripstone.sources.file import MAX_PAGES  # here, so that --help is quick

        ranges = []
        for each in text.split(","):
            if not (found := _RANGE(each)):
                raise ArgumentTypeError(f"{each!r} is not a page or a range, as in 1-3,7,10-")
            first, last = int(found[1]), int(found[3] or found[1])
            if not 1 <= first <= last <= MAX_PAGES:
                raise ArgumentTypeError(f"{each!r} must run upwards, within 1 to {MAX_PAGES}")
            ranges.append((first, None if found[2] and not found[3] else last))
        return cls(tuple(ranges))

    @property
    def highest(self) -> int:
        """The highest page number that is written out. For `10-` that is 10."""
        return max(last or first for first, last in self.ranges)

    def __contains__(self, number: int) -> bool:
        return any(first <= number <= (last or number) for first, last in self.ranges)
