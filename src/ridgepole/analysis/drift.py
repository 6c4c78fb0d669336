"""Whether new rows have clearly moved from the training rows: in a column's values, its gaps or its levels.

Every check compares two shares of rows. They must differ by enough to matter, and beyond that by more than chance
makes any of this many columns differ, so a large table is not nagged about a slight change, nor a small one about luck.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from ridgepole.arrays import Array, evenly
from ridgepole.features.columns.levels import BLANK, Levels
from ridgepole.features.columns.schema import Raw, Text
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.encoding.profile import PROFILE_ROWS, Profile
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.tables.words import quoted, significant

# Shares of the rows that matter: of those that lack a value or a known level, and of a shift among the usual values.
UNKNOWN, SHIFT = 0.1, 0.25
FALSE_ALARMS = 0.01  # of tables whose shares differ by just that much
NEW_LEVELS = 2  # times the share of new levels that training foretells: places and names do turn over
OTHER_UNITS = 1.5  # a ratio of medians; a mile is 1.6 km
MOST_NOTES = 8

Found = Iterator[tuple[str, str]]  # a column, and what to say of it


def drift_notes(pipeline: Pipeline, frame: pl.DataFrame) -> list[str]:
    """`frame` is the new rows, or a random sample of them."""
    if not frame.height:
        return []
    encoder, profile, trained = pipeline.encoder, pipeline.training.profile, pipeline.training.rows
    raw = encoder.schema.gather(frame[evenly(frame.height, PROFILE_ROWS)])
    found, chance = dict[str, str](), partial(_chance, len(encoder.schema.kinds))
    numbers = _numbers(encoder, profile, raw, chance) if profile else ()
    for name, says in (*_texts(encoder, raw, trained, chance(len(raw), trained)), *numbers):
        found.setdefault(name, says)
    notes = [f"Column {quoted(name)} has moved since training: {says}" for name, says in found.items()]
    rest = len(notes) - MOST_NOTES
    return notes if rest <= 1 else [*notes[:MOST_NOTES], f"{rest:,} more columns have moved too."]


def _chance(columns: int, rows: int, trained: float) -> float:
    """How far luck moves a share, by the Dvoretzky-Kiefer-Wolfowitz inequality, which holds for any distribution."""
    return float(np.sqrt(np.log(2 * max(columns, 1) / FALSE_ALARMS) / 2 * (1 / rows + 1 / max(trained, 1))))


def _gaps(name: str, now: float, then: float, chance: float) -> Found:
    if now - then > UNKNOWN + chance:
        yield name, f"{now:.0%} of these rows have no value, against {then:.0%}."


def _numbers(encoder: Encoder, profile: Profile, raw: Raw, chance: Callable[[int, float], float]) -> Found:
    times = {*encoder.schema.dates, *encoder.schema.clock}  # later ones are expected
    shares, ordered = np.linspace(0, 1, len(profile.quantiles)), np.sort(encoder.measured(raw).T, axis=1)
    for name, values, marks, gaps in zip(
        encoder.measured_columns, ordered, profile.quantiles.T, profile.gaps, strict=True
    ):
        values = values[~np.isnan(values)]
        yield from _gaps(name, 1 - len(values) / len(raw), gaps, chance(len(raw), profile.rows))
        if name not in times and len(values) and not np.isnan(marks).any():
            # Whatever its ties, training had at most a quantile's share below it, and at least that share up to it.
            below, up_to = (values.searchsorted(marks, side) / len(values) for side in ("left", "right"))
            luck = chance(len(values), profile.rows * np.fmin(1 - gaps, 1))
            if np.maximum(below - shares, shares - up_to).max() > SHIFT + luck:
                yield name, _shifted(values, marks)


def _shifted(values: Array, marks: Array) -> str:
    """By the medians, or if training's is 0 by the last quantile short of the end; or else by the spans."""
    steps = len(marks) - 1
    own = np.quantile(values, np.linspace(0, 1, len(marks)), method="nearest")
    at = steps // 2 if marks[steps // 2] else steps - 1
    now, then = float(own[at]), float(marks[at])
    if 0 < OTHER_UNITS * min(now, then) < max(now, then):
        what = "median" if 2 * at == steps else f"{100 * at / steps:.0f}th percentile"
        factor = f"{significant(max(now / then, then / now), 3)} times {'more' if now > then else 'less'}"
        new, old = significant(now, 5), significant(then, 5)
        return f"its {what} is {new}, which is {factor} than {old}. Are the units the same?"
    spans = (significant(ends[at], 5) for ends in (own, marks) for at in (steps // 10, steps - steps // 10))
    return "most values are from {} to {}, and were from {} to {}.".format(*spans)


def _texts(encoder: Encoder, raw: Raw, trained: int, chance: float) -> Found:
    schema = encoder.schema
    for name, levels, at in zip(schema.categories, encoder.levels, schema.category_places, strict=False):
        yield from _category(name, levels, raw.texts[at].used(), trained, chance)
    for column_encoder in encoder.encoders:
        for name, text, marks, says in column_encoder.unfamiliar(schema, raw):
            if name not in schema.categories and marks.mean() > SHIFT + chance:
                cell = text.values[text.index[marks.argmax()]]
                kind = f"a cell that {says}, such as {quoted(cell)}" if cell else "no value"
                yield name, f"{marks.mean():.0%} of these rows have {kind}."


def _category(name: str, levels: Levels, text: Text, trained: int, chance: float) -> Found:
    now, then = np.array(text.counts()) / len(text.index), levels.counts / levels.counts.sum()
    # As if there were a pool, so that no rare level passes for the commonest.
    *places, gap = replace(levels, pool=True).places(Text([*text.values, None], np.arange(len(now) + 1))).tolist()
    blank = np.array([not value or place == gap >= 0 for value, place in zip(text.values, places, strict=True)])
    unseen = (np.array(places) < 0) & ~blank
    new = [text.values[at] or "" for at in np.argsort(-now, kind="stable") if unseen[at]]
    if garbled := _garbled(new, levels):
        yield name, "{} looks like {} in another encoding. Pass --encoding.".format(*map(quoted, garbled))
    yield from _gaps(name, now[blank].sum(), then[gap] if gap >= 0 else 0, chance)
    expected = (levels.counts == 1).sum() / trained  # Good and Turing: new levels come as often as those seen once
    if (share := now[unseen].sum()) > min(NEW_LEVELS * expected, (1 + expected) / 2) + UNKNOWN + chance:
        way = "" if new[0].isascii() else " If that is garbled, pass --encoding."
        yield name, f"{share:.0%} of these rows have a level that it never saw, such as {quoted(new[0])}.{way}"
    known = np.bincount(np.add(places, 1), now, len(then) + 1)[1:]
    if (known - then)[most := int((known - then).argmax())] > SHIFT + chance:
        label = quoted(levels.labels[most] or BLANK)
        yield name, f"{known[most]:.0%} of these rows are {label}, against {then[most]:.0%}."


def _garbled(new: list[str], levels: Levels) -> tuple[str, str] | None:
    """A new level and the known one that it is, with each letter beyond ASCII turned to two or more, or to a mark."""
    known = {label.encode("utf-8", "replace"): label for label in levels.labels if not label.isascii()}
    lost = {
        re.sub(r"[^\0-\x7f]", "?", label): label
        for label in known.values()
        if re.search("([A-Za-z][^A-Za-z]*){3}", label)
    }
    for cell in new if known else ():
        for encoding in ("cp1252", "latin-1"):
            if label := known.get(cell.encode(encoding, "replace")) or lost.get(cell.replace("\ufffd", "?")):
                return cell, label
    return None
