"""The size of one sheet."""

from dataclasses import dataclass


@dataclass
class Extent:
    """From the corner A1 to the furthest cell that has a value."""

    rows: int = 0
    columns: int = 0
    text: int = 0  # bytes that are stored once, counted for each cell that has them

    def include(self, row: int, column: int) -> None:
        """Reach to a cell, whose row and column count from 0."""
        self.rows = max(self.rows, row + 1)
        self.columns = max(self.columns, column + 1)
