"""The ways in which people write a number."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

_CURRENCY = (
    r"(?:US|AU|CA|HK|NZ|NT|[ACRS])?\$|[€£¥₹₩₽₺₪฿₫₱]"
    r"|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|INR|kr\.?|zł"
)
_NUMBER = re.compile(
    rf"(?P<before>[-+(]? ?(?P<currency>{_CURRENCY})? ?[-+(]?)"
    r"(?P<digits>(?P<body>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)"
    r"(?P<exponent>[eE][-+]?[0-9]+)?)"
    r"(?P<close>\)?)(?P<gap> ?)(?P<scale>%|‰|万亿|千万|百万|万|亿|千(?![克米瓦卡]))?"
    r" ?(?P<unit>.*?) ?(?P<end>\)|,?-|)"
)
# Thousands are grouped in threes, or the Indian way (12,34,567). G is that mark, D the decimal one.
_GROUPED = r"(?:\d*|[1-9]\d{0,2}(?:(?:G\d{3})+|(?:[ ']\d{3})+)|[1-9]\d?(?:G\d\d)+G\d{3})(?:D\d*)?"
_WITH_MARK = {
    ".": re.compile(_GROUPED.replace("G", ",").replace("D", r"\.")),
    ",": re.compile(_GROUPED.replace("G", r"\.").replace("D", ",")),
}
_POWERS = {"%": -2, "‰": -3, "千": 3, "万": 4, "百万": 6, "千万": 7, "亿": 8, "万亿": 12}
_MONEY_POWERS = {"k": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_ANY_UNIT = re.compile(r"/?(?:[^\W\d_]|[°$€£¥]){1,12}[23]?\.?(?:/[^\W\d_]{1,8}[23]?)?")
KNOWN_UNIT = re.compile(
    r"(?:(?:[kcmμ]?m|ft|in|yd|mi)\^?[23]?|sq\.? ?(?:ft|m|feet)\.?|square (?:feet|met(?:er|re)s)"
    r"|sf|qm|ha|acres?"
    r"|[kmμ]?g|lbs?|oz|t|m?l|cc|[km]?wh?|[kmg]?hz|[km]?pa|bar|psi|hp|bhp"
    r"|rpm|mph|kph|kmpl|mpg|db|[kmgt]b|ppm"
    r"|m?s|sec|min|h|hrs?|hours?|days?|weeks?|months?|mo|yrs?|years?"
    r"|miles?|kms|°[cf]?|%|k|dollars|euros?"
    rf"|{_CURRENCY}|[万亿]?元|平方?米|平|米|公里|千克|公斤|年|岁|天|层)(?:/\w+)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Spelling:
    """How one number is written. It holds for every cell that differs only in its digits."""

    start: int  # of the digits and their marks
    length: int
    decimal: str  # the mark that this spelling proves, if any
    doubtful: str  # the mark in 1,234 or 1.234, which may be either
    whole: bool
    negative: bool
    power: int  # of ten, from a sign or a word such as % or million
    currency: str
    unit: str


def spell_number(text: str) -> Spelling | None:
    """The spelling of a cell in its `plain_form`, or None if it is no number."""
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    body = found["body"]
    marks = [mark for mark, grouped in _WITH_MARK.items() if grouped.fullmatch(body)]
    negative = _is_negative(found["before"], found["close"], found["end"])
    if not marks or negative is None:
        return None
    currency = found["currency"] or ""
    power = _POWERS.get(found["scale"], 0)
    unit = found["unit"]
    if re.fullmatch(_CURRENCY, unit):
        currency = currency or unit
        unit = ""
    elif currency and unit.lower() in _MONEY_POWERS:
        power = _MONEY_POWERS[unit.lower()]
        unit = ""
    elif unit and not _is_unit(unit, attached=not found["gap"]):
        return None
    if power and found["exponent"]:
        return None
    shown = next((mark for mark in ".," if mark in body), "")
    if found["exponent"] and shown and len(marks) > 1:  # nobody groups the digits of 1.234e5
        marks = [shown]
    return Spelling(
        start=found.start("digits"),
        length=len(found["digits"]),
        decimal=marks[0] if len(marks) == 1 else "",
        doubtful="" if len(marks) == 1 else shown,
        whole=found["digits"].isdigit(),
        negative=negative,
        power=power,
        currency=currency,
        unit=found["scale"] if power < 0 else unit,
    )


def _is_negative(before: str, close: str, end: str) -> bool | None:
    """As -5, (5) and 5- are. None if it has two signs, or a bracket is not closed."""
    signs = sum(map(before.count, "+-(")) + (end == "-")
    if signs > 1 or before.count("(") != (close + end).count(")"):
        return None
    return "-" in before or "(" in before or end == "-"


def _is_unit(unit: str, attached: bool) -> bool:
    """Letters that touch the number are more often part of a code (12A, 2Story) than a unit."""
    if attached and unit.isascii():
        return bool(KNOWN_UNIT.fullmatch(unit)) and (len(unit) > 1 or unit in "mgskKW")
    return bool(KNOWN_UNIT.fullmatch(unit) or _ANY_UNIT.fullmatch(unit))


def to_numbers(
    cells: pl.Series, group: pl.Series, spellings: Sequence[Spelling | None], decimal: str
) -> pl.Series:
    """Cell i is written as `spellings[group[i]]`; `decimal` settles the doubtful ones.

    Each is rewritten as a plain literal, its scale as an exponent, so that it is rounded only once.
    """
    schema = {
        "start": pl.Int32,
        "length": pl.UInt32,
        "comma": pl.Boolean,
        "sign": str,
        "power": str,
    }
    plans = pl.DataFrame([_plan(own, decimal) for own in spellings], schema=schema, orient="row")
    digits = pl.col("cell").str.slice(pl.col("start"), pl.col("length"))
    with_point = digits.str.replace_many([",", " ", "'"], [""] * 3)
    with_comma = digits.str.replace_many([".", " ", "'", ","], ["", "", "", "."])
    marks = {own.decimal or decimal for own in spellings if own}
    if marks == {".", ","}:
        digits = pl.when("comma").then(with_comma).otherwise(with_point)
    else:
        digits = with_comma if "," in marks else with_point
    number = pl.concat_str("sign", digits, "power").cast(pl.Float64, strict=False)
    return plans[group].with_columns(cell=cells).select(number).to_series()


def _plan(spelling: Spelling | None, decimal: str) -> tuple[int, int, bool, str, str]:
    """Where the digits are, whether they have a decimal comma, and what goes before and after."""
    if spelling is None:
        return 0, 0, False, "", ""
    has_comma = (spelling.decimal or decimal) == ","
    sign = "-" if spelling.negative else ""
    exponent = f"e{spelling.power}" if spelling.power else ""
    return spelling.start, spelling.length, has_comma, sign, exponent
