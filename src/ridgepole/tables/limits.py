"""The size of a part, and the sizes past which a table is refused."""

from ridgepole.errors import RidgepoleError

PARTITION_CELLS = 1_000_000
PARTITION_BYTES = 12 << 20  # long text cells make a part smaller
COLUMNS = 25_000
ROW_BYTES = 16 << 20
EXPANSION = 200  # real tables shrink 3 to 30 times
EXPANSION_FREE_BYTES = 256 << 20
WORKBOOK_BYTES = 1 << 30  # unpacked
SHEET_CELLS = 20_000_000


def partition_rows(columns: int) -> int:
    return max(1, PARTITION_CELLS // max(1, columns))


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise RidgepoleError(
            f"{name} has {count:,} columns, and the limit is {COLUMNS:,}. Each row should be one observation."
        )
