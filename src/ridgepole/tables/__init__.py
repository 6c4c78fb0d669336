"""A file or a frame becomes typed columns, in partitions; and tables are written."""

from ridgepole.tables.dates.forms import MONTH_NAME, QUARTER_NAME
from ridgepole.tables.dates.months import month_number
from ridgepole.tables.dates.single import parse_date
from ridgepole.tables.opening import open_table, read_table
from ridgepole.tables.options import Convention, Kind, ReadOptions, Wanted
from ridgepole.tables.source import Source
from ridgepole.tables.table import Partition, Table
from ridgepole.tables.words import MISSING_WORDS, match_key
from ridgepole.tables.writing import write_table

__all__ = [
    "MISSING_WORDS",
    "MONTH_NAME",
    "QUARTER_NAME",
    "Convention",
    "Kind",
    "Partition",
    "ReadOptions",
    "Source",
    "Table",
    "Wanted",
    "match_key",
    "month_number",
    "open_table",
    "parse_date",
    "read_table",
    "write_table",
]
