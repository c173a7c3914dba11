"""A table to print."""

from __future__ import annotations

from collections.abc import Sequence

__all__ = ["Table"]


class Table:
    """Rows under the given heads."""

    def __init__(self, table_heads: Sequence[str]) -> None:
        self.table_heads = table_heads
        self.data: list[Sequence[object]] = []

    def add_row(self, row_str: Sequence[object]) -> None:
        """Add a row, which has a cell for each head."""
        if len(row_str) != len(self.table_heads):
            raise ValueError(f"The table has {len(self.table_heads)} columns, but the row has {len(row_str)} cells.")
        self.data.append(row_str)

    def print_table(self) -> None:
        """Print the rows in aligned columns."""
        cells = [[str(cell) for cell in row] for row in (self.table_heads, *self.data)]
        widths = [max(map(len, column)) + 3 for column in zip(*cells, strict=True)]
        first, *rest = ("".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        print("-" * sum(widths), first, "=" * sum(widths), *rest, "=" * sum(widths), sep="\n")
