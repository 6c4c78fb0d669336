"""A text file's cells, for a format that stores numbers as numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import polars as pl

from ridgepole.tables.scratch import Scratch, spill
from ridgepole.tables.source import Source
from ridgepole.tables.tally import Ambiguity, Tally, add
from ridgepole.tables.values.columns import mixed
from ridgepole.tables.values.habits import Habits
from ridgepole.tables.values.inference import TypeInference
from ridgepole.tables.values.rule import Rule
from ridgepole.tables.values.survey import Surveyed, survey

_LOST_IN_A_NUMBER = ("truth", "unit", "currency", "scaled", "zero-led")  # beginnings of traits


def with_numbers(
    frames: Iterable[pl.DataFrame], source: Source | None, scratch: Scratch
) -> Iterator[pl.DataFrame]:
    """The frames, with a text file's columns of bare numbers as numbers.

    That takes a look at every row, so the frames wait on disk until all have been seen.
    """
    if source is None or source.sep is None:
        yield from frames
        return
    own = set(source.names)
    tallies: defaultdict[str, Tally] = defaultdict(dict)
    files = []
    for frame in frames:
        texts = [name for name, dtype in frame.schema.items() if dtype == pl.String and name in own]
        for name, column in _as_numbers(frame, texts).items():
            for trait, seen in column.tally.items():
                add(tallies[name], trait, seen)
        files.append(spill(frame, scratch.new_file()))
    rules = _rules_of_bare_numbers(tallies, source)
    for file in files:
        frame = file.load()
        file.path.unlink()
        columns = _as_numbers(frame, rules)
        yield frame.with_columns(
            _stored(frame[name], columns[name].convert(rule), tallies[name]).alias(name)
            for name, rule in rules.items()
        )


def _as_numbers(frame: pl.DataFrame, names: Iterable[str]) -> dict[str, Surveyed]:
    columns = pl.DataFrame([frame[name] for name in names])
    return survey(columns, dict.fromkeys(columns.columns, "number"), None)


def _rules_of_bare_numbers(tallies: Mapping[str, Tally], source: Source) -> dict[str, Rule]:
    habits = Habits.of(tallies, source.options, source.sep)
    rules = {}
    for name, tally in tallies.items():
        if not any(trait.startswith(_LOST_IN_A_NUMBER) for trait in tally):
            with suppress(Ambiguity):
                rules[name] = TypeInference(name, tally, None, habits).rule()
    return {name: rule for name, rule in rules.items() if rule.kind == "number"}


def _stored(texts: pl.Series, numbers: pl.Series, tally: Tally) -> pl.Series:
    if "word" in tally or "missing" in tally:
        return mixed("text" if "word" in tally else "number", text=texts, number=numbers)
    return numbers.cast(pl.Float64 if "fraction" in tally else pl.Int64)
