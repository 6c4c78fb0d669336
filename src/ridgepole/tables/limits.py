"""The size of a partition, and the sizes past which a table is refused."""

from ridgepole.errors import RidgepoleError

PARTITION_CELLS = 1_000_000
PARTITION_BYTES = 12 << 20  # long text cells make a partition smaller
COLUMNS = 25_000
ROW_BYTES = 16 << 20
EXPANSION = 200  # real tables shrink 3 to 30 times
EXPANSION_FREE_BYTES = 256 << 20
WORKBOOK_BYTES = 1 << 30  # unpacked, with the text of every cell
SHEET_CELLS = 20_000_000
WORKBOOK_CELLS = 50_000_000
LONG_TEXT_ADVICE = "Delete any long text that repeats on many rows, or save it as CSV."


def partition_rows(columns: int) -> int:
    return max(1, PARTITION_CELLS // max(1, columns))


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise RidgepoleError(
            f"{name} has {count:,} columns, and the limit is {COLUMNS:,}. "
            "Each row should be one observation."
        )


def most_unpacked(packed: int) -> int:
    """The bytes that a file of this size may stand for."""
    return max(EXPANSION_FREE_BYTES, EXPANSION * packed)


def check_workbook_bytes(name: str, unpacked: int, packed: int) -> None:
    most = min(WORKBOOK_BYTES, most_unpacked(packed))
    if unpacked > most:
        raise RidgepoleError(
            f"{name} unpacks to over {most >> 20:,} MB, with the text of every cell, "
            f"which is the limit. {LONG_TEXT_ADVICE}"
        )
