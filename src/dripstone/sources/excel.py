"""Excel workbooks: a page for each visible sheet."""

from collections.abc import Iterator

from dripstone.sources.content import Page
from dripstone.sources.file import File
from dripstone.sources.grid import Grid


def read(file: File) -> Iterator[Page]:
    for grid in _grids(file):
        yield grid.page()


def sheets(file: File) -> Iterator[tuple[str, list[list[str]]]]:
    """Each visible sheet's name, and its cells as shown, from row 1 and column A.

    A row ends at its last cell with text, so a blank row is an empty list.
    """
    with file.reporting_damage():
        for grid in _grids(file):
            count = max(grid.rows, default=-1) + 1
            grid.spend(8 * count)
            yield grid.name, [grid.rows.get(at) or [] for at in range(count)]


def _grids(file: File) -> Iterator[Grid]:
    if file.data.startswith(b"PK"):
        from dripstone.sources.xlsx import grids
    else:
        from dripstone.sources.xls import grids

    for grid in grids(file):
        if isinstance(grid, str):
            file.note(f"The hidden sheet {grid} was left out.")
            continue
        if grid.has_hidden_cells:
            # A filter hides rows too, and leaving those out would lose records.
            file.note(f"Sheet {grid.name} has hidden rows or columns, which were read too.")
        grid.fill_merged()
        yield grid
