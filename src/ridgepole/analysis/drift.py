"""Whether new rows have moved from the training rows, in a column's values, gaps or levels.

Every check compares two shares of rows. They must differ by enough to matter, and beyond that by
more than chance makes any of this many columns differ. So a large table is not nagged about a
slight change, nor a small one about luck.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ridgepole.arrays import Array, evenly
from ridgepole.errors import Message, Option, Remedy
from ridgepole.features.columns.levels import BLANK, Levels
from ridgepole.features.columns.schema import Raw, Text
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.encoding.profile import PROFILE_ROWS, Profile
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.tables.words import quoted, significant

# The differences in a share of the rows that matter.
UNKNOWN = 0.1  # in those that lack a value or a known level
SHIFT = 0.25  # in those that have any particular values
FALSE_ALARMS = 0.01  # of the tables whose shares differ by just that much
NEW_LEVELS = 2  # times the share of new levels that training foretells: names do turn over
OTHER_UNITS = 1.5  # a ratio of medians; a mile is 1.6 km
MOST_NOTES = 8

Findings = Iterator[tuple[str, str]]  # a column, and what to say of it


def drift_notes(pipeline: Pipeline, frame: pl.DataFrame) -> list[str]:
    """A note for each column that has moved. `frame` is the new rows, or a random sample."""
    if not frame.height:
        return []
    encoder = pipeline.encoder
    raw = encoder.schema.gather(frame[evenly(frame.height, PROFILE_ROWS)])
    findings = list(_texts(encoder, raw, pipeline.training.rows))
    if pipeline.training.profile:
        findings += _numbers(encoder, raw, pipeline.training.profile)

    first_findings: dict[str, str] = {}
    for name, finding in findings:
        first_findings.setdefault(name, finding)
    notes: list[str] = [
        Message(f"Column {quoted(name)} has moved since training: ", finding)
        for name, finding in first_findings.items()
    ]
    more = len(notes) - MOST_NOTES
    return notes if more <= 1 else [*notes[:MOST_NOTES], f"{more:,} more columns have moved too."]


def _chance(encoder: Encoder, rows: int, training_rows: float) -> float:
    """How far luck may move a share of the rows, in any of the model's columns.

    This is the Dvoretzky-Kiefer-Wolfowitz inequality, which holds for any distribution.
    """
    columns = max(len(encoder.schema.kinds), 1)
    smallness = 1 / rows + 1 / max(training_rows, 1)
    return float(np.sqrt(np.log(2 * columns / FALSE_ALARMS) / 2 * smallness))


def _gaps(name: str, now: float, then: float, chance: float) -> Findings:
    if now - then > UNKNOWN + chance:
        yield name, f"{now:.0%} of these rows have no value, against {then:.0%}."


def _numbers(encoder: Encoder, raw: Raw, profile: Profile) -> Findings:
    times = {
        *encoder.schema.dates,
        *encoder.schema.clock,
        *encoder.schema.roles.order,
    }  # later ones are expected
    ordered = np.sort(encoder.measured(raw).T, axis=1)
    for j, name in enumerate(encoder.measured_columns):
        values = ordered[j][~np.isnan(ordered[j])]
        gaps_now = 1 - len(values) / len(raw)
        yield from _gaps(name, gaps_now, profile.gaps[j], _chance(encoder, len(raw), profile.rows))

        quantiles = profile.quantiles[:, j]
        if name in times or not len(values) or np.isnan(quantiles).any():
            continue
        training_values = profile.rows * np.fmin(1 - profile.gaps[j], 1)
        chance = _chance(encoder, len(values), training_values)
        if _kolmogorov_distance(values, quantiles) > SHIFT + chance:
            yield name, _describe_shift(values, quantiles)


def _kolmogorov_distance(ordered: Array, quantiles: Array) -> float:
    """The largest difference between the shares of new and training rows below any quantile."""
    shares = np.linspace(0, 1, len(quantiles))
    below = ordered.searchsorted(quantiles, "left") / len(ordered)
    up_to = ordered.searchsorted(quantiles, "right") / len(ordered)
    # Whatever its ties, training had at most a quantile's share below it, and no less up to it.
    return float(np.maximum(below - shares, shares - up_to).max())


def _describe_shift(values: Array, training_quantiles: Array) -> str:
    """Give the factor between the medians, if it suggests other units, or else the two spans."""
    steps = len(training_quantiles) - 1
    quantiles = np.quantile(values, np.linspace(0, 1, steps + 1), method="nearest")
    # A median of 0 has no factor, so the last quantile short of the end stands in for it.
    at = steps // 2 if training_quantiles[steps // 2] else steps - 1
    now = float(quantiles[at])
    then = float(training_quantiles[at])
    if 0 < OTHER_UNITS * min(now, then) < max(now, then):
        statistic = "median" if 2 * at == steps else f"{100 * at / steps:.0f}th percentile"
        factor = significant(max(now / then, then / now), 3)
        direction = "more" if now > then else "less"
        return (
            f"its {statistic} is {significant(now, 5)}, which is {factor} times {direction} "
            f"than {significant(then, 5)}. Are the units the same?"
        )
    return f"most values are {_span(quantiles)}, and were {_span(training_quantiles)}."


def _span(quantiles: Array) -> str:
    """The middle 80% of some values, in words."""
    tenth = (len(quantiles) - 1) // 10
    return f"from {significant(quantiles[tenth], 5)} to {significant(quantiles[-1 - tenth], 5)}"


def _texts(encoder: Encoder, raw: Raw, training_rows: int) -> Findings:
    schema = encoder.schema
    chance = _chance(encoder, len(raw), training_rows)
    categories = zip(schema.categories, encoder.levels, schema.category_places, strict=False)
    for name, levels, place in categories:
        yield from _category(name, levels, raw.texts[place].used(), training_rows, chance)
    for column_encoder in encoder.encoders:
        for name, text, unfamiliar, why in column_encoder.unfamiliar(schema, raw):
            if name not in schema.categories and unfamiliar.mean() > SHIFT + chance:
                cell = text.values[text.index[unfamiliar.argmax()]]
                kind = f"a cell that {why}, such as {quoted(cell)}" if cell else "no value"
                yield name, f"{unfamiliar.mean():.0%} of these rows have {kind}."


def _category(name: str, levels: Levels, text: Text, training_rows: int, chance: float) -> Findings:
    shares = np.array(text.counts()) / len(text.index)  # of each spelling
    training_shares = levels.counts / levels.counts.sum()  # of each level
    # As if rare levels were pooled, so that none of them passes for the commonest.
    spellings_and_gap = Text([*text.values, None], np.arange(len(shares) + 1))
    places = replace(levels, pool=True).places(spellings_and_gap)
    gap_level = places[-1]
    level_of = places[:-1]  # for each spelling; below 0 if it has none
    blank = np.array([not value for value in text.values])
    if gap_level >= 0:
        blank |= level_of == gap_level
    unseen = (level_of < 0) & ~blank
    new_shares = {text.values[at] or "": shares[at] for at in np.flatnonzero(unseen).tolist()}
    new_levels = sorted(new_shares, key=lambda spelling: (-new_shares[spelling], spelling))

    if garbled := _garbled(new_levels, levels):
        cell, label = map(quoted, garbled)
        remedy = Remedy(" Pass ", Option("encoding"), ".")
        yield name, Message(f"{cell} looks like {label} in another encoding.", remedy)

    gaps_then = training_shares[gap_level] if gap_level >= 0 else 0
    yield from _gaps(name, shares[blank].sum(), gaps_then, chance)

    # Good and Turing: new levels come as often as those that were seen once.
    expected = (levels.counts == 1).sum() / training_rows
    allowed = min(NEW_LEVELS * expected, (1 + expected) / 2)
    if shares[unseen].sum() > allowed + UNKNOWN + chance:
        yield name, _describe_new_levels(shares[unseen].sum(), new_levels[0])

    level_shares = np.bincount(level_of + 1, shares, len(training_shares) + 1)[1:]
    grown = int((level_shares - training_shares).argmax())
    now = level_shares[grown]
    then = training_shares[grown]
    if now - then > SHIFT + chance:
        label = quoted(levels.labels[grown] or BLANK)
        yield name, f"{now:.0%} of these rows are {label}, against {then:.0%}."


def _describe_new_levels(share: float, example: str) -> str:
    remedy = Remedy(" If that is garbled, pass ", Option("encoding"), ".")
    return Message(
        f"{share:.0%} of these rows have a level that it never saw, such as {quoted(example)}.",
        "" if example.isascii() else remedy,
    )


def _garbled(new_levels: list[str], levels: Levels) -> tuple[str, str] | None:
    """A new level that is a known one in the wrong encoding, and that known level.

    The wrong encoding turns each letter beyond ASCII into two or more, or into a mark.
    """
    by_bytes = {
        label.encode("utf-8", "replace"): label for label in levels.labels if not label.isascii()
    }
    if not by_bytes:
        return None
    by_marks = {
        re.sub(r"[^\0-\x7f]", "?", label): label
        for label in by_bytes.values()
        if re.search("([A-Za-z][^A-Za-z]*){3}", label)  # with fewer letters, others would match
    }
    for cell in new_levels:
        for encoding in ("cp1252", "latin-1"):
            label = by_bytes.get(cell.encode(encoding, "replace"))
            label = label or by_marks.get(cell.replace("\ufffd", "?"))
            if label:
                return cell, label
    return None
