"""A condition that chooses rows: in Polars' SQL, about one row, and comparing like with like.

Polars accepts more than that. It compares a date with a number, so that `sold >= 2023-01-01`, a
subtraction, is true of every row. It would also take an average over whichever partition of the
table it is given. So the condition's text is checked before Polars parses it, and its expression
tree once the columns' types are known.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import polars as pl

from ridgepole.errors import Option, RidgepoleError, UsageError
from ridgepole.tables import Source
from ridgepole.tables.words import shortened

MOST_OPERATORS = 200  # Polars' time to parse a chain of them grows with the cube of its length
_WITHHELD = "(a condition on "
_QUOTES = (
    """Put a column's name in "double quotes" if it has a space, """
    "and text or a date in 'single quotes', as in sold >= '2023-01-01'."
)
_ONE_ROW = "A condition is about one row. Work the figure out first, as in price > 250000."
_QUOTED_OR_COMMENT = re.compile(
    r"""\bE'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""",
    re.IGNORECASE | re.DOTALL,
)
_SUBQUERY_OR_WINDOW = re.compile(r"\bselect\b|\(\s*from\b|\)\s*over\b", re.IGNORECASE)
_OPERATOR = re.compile(r"\b(?:and|or|xor|when)\b|[\w)]\s*[-+*/%|&^]", re.IGNORECASE)  # not a sign

ColumnTypes = tuple[tuple[str, pl.DataType], ...]


@dataclass(frozen=True)
class Where:
    """Keeps the rows of a frame that meet a condition."""

    condition: str
    columns: dict[str, str]  # each name in the condition, and the frames' own for it

    @staticmethod
    def of(condition: str, source: Source) -> "Where":
        _check_text(condition)
        try:
            names = pl.sql_expr(condition).meta.root_names()
        except pl.exceptions.PolarsError as error:
            problem = f"is not a condition in SQL: {_reason(error)}"
            raise UsageError(_option(condition), f" {problem}. {_QUOTES}") from None
        if not names:
            raise UsageError(_option(condition), f" names no column. {_QUOTES}")
        return Where(condition, {name: source.require(name, Option("where")) for name in names})

    @property
    def option(self) -> Option:
        """How a note quotes it."""
        return Option("where", self.condition, shown=self.condition)

    def renamed(self, names: Mapping[str, str]) -> "Where":
        """The same condition, for frames in which some columns have these new names."""
        columns = {name: names.get(own, own) for name, own in self.columns.items()}
        return replace(self, columns=columns)

    def withheld(self) -> "Where":
        """What a model file may say of it: its columns, but no values, which may name people."""
        names = ", ".join(dict.fromkeys(self.columns.values()))
        return replace(self, condition=f"{_WITHHELD}{names})")

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A row for which it is unknown, because of a gap, does not meet it."""
        named = pl.DataFrame({name: frame[own] for name, own in self.columns.items()})
        try:
            for name, kind in _conversions(self.condition, tuple(named.schema.items())).items():
                named = named.with_columns(self._converted(named[name], kind))
            # A query knows the columns' types, and so can compare a date with '2020-01-01'.
            met = named.sql(f"SELECT ({self.condition}\n) AS met FROM self").to_series()
        except pl.exceptions.PolarsError as error:
            raise _misfit(self.condition, _reason(error)) from None
        if met.dtype != pl.Boolean or len(met) != frame.height:
            problem = "is not true or false of each row. Try one such as rooms > 2."
            raise UsageError(_option(self.condition), f" {problem}")
        return frame.filter(met)

    def _converted(self, text: pl.Series, kind: pl.DataType) -> pl.Series:
        if kind == pl.Boolean:
            values = text.str.to_lowercase().replace_strict(
                {"true": True, "false": False}, default=None, return_dtype=kind
            )
        else:
            values = text.cast(kind, strict=False)
        others = text.filter(values.is_null()).drop_nulls()
        if len(others):
            example = f"""column "{text.name}" holds '{shortened(others[0])}'"""
            raise _misfit(self.condition, f"it compares text with {_kind(kind)}, and {example}")
        return values


def _check_text(condition: str) -> None:
    """Refuses what must not reach Polars' parser, which opens a subquery's files as it goes."""
    if condition.startswith(_WITHHELD):
        raise UsageError(
            "This model was trained with ",
            Option("where"),
            f" {condition}, whose values are not saved. "
            "To train it again, give the condition again: Runner.load(path, where=...).",
        )
    bare = _QUOTED_OR_COMMENT.sub(lambda found: " " if found[0][0] in "-/" else " _ ", condition)
    if _SUBQUERY_OR_WINDOW.search(bare):
        raise UsageError(_option(condition), f" has a subquery or a window. {_ONE_ROW}")
    count = len(_OPERATOR.findall(bare))
    if count > MOST_OPERATORS:
        raise UsageError(
            _option(condition),
            f" has {count:,} operators such as OR, and the limit is {MOST_OPERATORS}. "
            "Give a list, of any length, as in parcel IN (101, 102, 103).",
        )


@lru_cache(maxsize=16)  # every partition asks
def _conversions(condition: str, types: ColumnTypes) -> dict[str, pl.DataType]:
    """Checks the condition, and gives the text columns that it takes as numbers or as booleans.

    Postcodes, groups and flags are read as text, yet `zip = 98001` and `pool = true` compare like
    with like.
    """
    expression = pl.sql_expr(condition)
    schema = dict(types)
    conversions: dict[str, pl.DataType] = {}
    while operands := next(_unlike_operands(expression, schema), None):
        kinds = {_kind(dtype) for _, dtype in operands}
        texts = [operand for operand, dtype in operands if _kind(dtype) == "text"]
        convertible = kinds in ({"text", "a number"}, {"text", "true or false"})
        if not (convertible and all(_is_text_column(text, schema) for text in texts)):
            raise _misfit(condition, f"it compares {' with '.join(sorted(kinds))}")
        wanted = pl.Float64() if "a number" in kinds else pl.Boolean()
        for text in texts:
            conversions[text.meta.output_name()] = wanted
        schema |= conversions
    if not _is_about_one_row(expression, schema):
        raise UsageError(_option(condition), f" depends on other rows. {_ONE_ROW}")
    return conversions


def _is_about_one_row(step: pl.Expr, schema: dict[str, pl.DataType]) -> bool:
    try:
        return step.meta.is_row_separable(schema=schema)
    except pl.exceptions.PolarsError:  # only a query can resolve it, as with sold > '2020-01-01'
        return all(_is_about_one_row(part, schema) for part in step.meta.pop(schema=schema))


def _type_of(step: pl.Expr, schema: dict[str, pl.DataType]) -> pl.DataType:
    """The type that a query gives it, or Null if only a query can tell."""
    try:
        return pl.dtype_of(step).collect_dtype(schema)
    except pl.exceptions.PolarsError:
        return pl.Null()


def _is_text_column(operand: pl.Expr, schema: dict[str, pl.DataType]) -> bool:
    return operand.meta.is_column() and schema[operand.meta.output_name()] == pl.String


def _unlike_operands(
    expression: pl.Expr, schema: dict[str, pl.DataType]
) -> Iterator[list[tuple[pl.Expr, pl.DataType]]]:
    """The operands and types of each step that compares unlike things, or chooses between them."""
    steps = [expression]
    for step in steps:
        inputs = step.meta.pop(schema=schema)[::-1]
        steps += inputs
        if len(inputs) < 2:
            continue
        alike = inputs if _type_of(step, schema) == pl.Boolean else _alternatives(step, inputs)
        operands = [(part, _type_of(part, schema)) for part in alike]
        kinds = {_kind(dtype) for _, dtype in operands} - {"nothing"}
        quoted = all(part.meta.is_literal() for part, dtype in operands if _kind(dtype) == "text")
        is_quoted_date = quoted and kinds == {"a date", "text"}
        if len(kinds) > 1 and not is_quoted_date and kinds != {"a number", "true or false"}:
            yield operands


def _alternatives(step: pl.Expr, inputs: list[pl.Expr]) -> list[pl.Expr]:
    """The values that a CASE or a COALESCE chooses between. Other functions check their own."""
    if step.meta.eq(pl.coalesce(inputs)):
        return inputs
    if len(inputs) == 3:
        then, otherwise, when = inputs
        if step.meta.eq(pl.when(when).then(then).otherwise(otherwise)):
            return [then, otherwise]
    return []


def _kind(dtype: pl.DataType) -> str:
    """What a value is, in a message's words. A list, as after IN, is of its items' kind."""
    if isinstance(dtype, pl.List):
        return _kind(dtype.inner)  # type: ignore[arg-type]
    if dtype.is_numeric():
        return "a number"
    kinds = {
        pl.String: "text",
        pl.Boolean: "true or false",
        pl.Date: "a date",
        pl.Datetime: "a date",
        pl.Duration: "an interval",
        pl.Null: "nothing",
    }
    return kinds.get(dtype.base_type(), str(dtype))


def _misfit(condition: str, problem: str) -> RidgepoleError:
    return RidgepoleError(
        _option(condition),
        f" does not fit the table: {problem}. Compare like with like, as in sold >= '2023-01-01', "
        "town = 'Ash', rooms > 2 or sold - listed > INTERVAL '30 days'.",
    )


def _option(condition: str) -> Option:
    """How an error quotes a condition."""
    return Option("where", shortened(condition), shown=repr(shortened(condition)))


def _reason(error: Exception) -> str:
    """Without Polars' advice to programmers."""
    return str(error).splitlines()[0].split(" (create native")[0].rstrip(". ")
