"""What each column is for: a number, a date, a category, or nothing that a model should see."""

from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import polars as pl

from ridgepole.errors import UsageError
from ridgepole.features.columns.schema import MICROSECONDS_A_DAY, Schema
from ridgepole.features.encoders.dates import YEAR
from ridgepole.features.findings import listed
from ridgepole.features.roles.names import CODE, COUNTER, OTHER_ID, OWN_ID, is_sale_date, spaced
from ridgepole.features.roles.texts import FREE_TEXT_ROWS, is_wordy, text_gives
from ridgepole.features.where import Where
from ridgepole.settings import Settings
from ridgepole.tables import MISSING_WORDS, Source, Wanted

# Rows for each value, below which a column tells rows apart and does not group them. A parcel can sell many times.
OWN_ID_ROWS, OTHER_ID_ROWS, TEXT_ID_ROWS = 20, 2, 1.2
FEW_COLUMNS, FEW_ROWS = 4, 30  # in a smaller file with no header, a first column that counts up is an exercise's x

SPANS, YEARS = 4, 40  # a stand-in is this far from most dates, by both measures; 1970 is one for today's sales
IDENTIFIER, ROW_NUMBER, FREE_TEXT = "an identifier", "a row number", "free text"
INDEX = "pandas' index"


@dataclass(frozen=True)
class Named:
    """The columns that the user named, in the table's own spelling."""

    target: str
    group: str | None
    weight: str | None
    time: tuple[str, ...]
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    text: tuple[str, ...] = ()
    where: Where | None = None
    signs: dict[str, int] = field(default_factory=dict)  # 1 for --increasing, and −1 for --decreasing

    def kinds(self, source: Source) -> dict[str, Wanted]:
        """What to read, and as what."""
        needed = (self.group, self.weight, *self.time, *(self.where.columns.values() if self.where else ()))
        unread = {*self.drop, *self.unused_index(source)}
        kinds: dict[str, Wanted] = {n: None for n in source.names if n not in unread or n in needed}
        kinds.update(dict.fromkeys(self.time, "time"))
        kinds.update(dict.fromkeys((*self.categorical, *self.text), "text"))
        if self.group and self.group not in self.time:
            kinds[self.group] = "text"
        kinds.update(
            {name: "number" for name in (*self.numeric, *self.signs, self.weight, self.target) if name in kinds}
        )
        return kinds

    def unused_index(self, source: Source) -> list[str]:
        """The columns of pandas' index that no option asks the model to use."""
        asked = {self.target, *self.categorical, *self.numeric, *self.text, *self.time, *self.signs}
        return [name for name in source.names if name in source.index and name not in asked]


@dataclass(frozen=True)
class Roles:
    schema: Schema
    named: Named
    left_out: dict[str, str]  # each column, and why
    coded: tuple[str, ...]  # whole numbers taken as categories, because of their names
    identifiers: tuple[str, ...]  # rows that share a value of one belong together

    def notes(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, why in self.left_out.items():
            by_reason.setdefault(why, []).append(name)
        notes = []
        if by_reason:
            notes.append("Left out: " + "; ".join(f"{listed(names)} ({why})" for why, names in by_reason.items()) + ".")
        if self.coded:
            notes.append(f"Named as codes, so taken as categories: {listed(list(self.coded))}.")
        if self.schema.mixed:
            notes.append(f"Read as their numbers and a category of what is left: {listed(list(self.schema.mixed))}.")
        return notes


def name_columns(source: Source, target: str, settings: Settings) -> Named:
    def own(name: str, option: str) -> str:
        if (found := source.require(name, option)) == target:
            raise UsageError(f'"{target}" is the target, so it cannot also be given to {option}.')
        return found

    def each(names: object, option: str) -> tuple[str, ...]:
        """One name may list several, with commas, unless a column is called just that."""
        listed = [part for name in names for part in ([name] if source.find(name) else name.split(","))]  # type: ignore[attr-defined]
        return tuple(dict.fromkeys(own(name, option) for name in listed))

    named = Named(
        target,
        None if settings.group is None else own(settings.group, "--group"),
        None if settings.weight is None else own(settings.weight, "--weight"),
        each(settings.time, "--time"),
        each(settings.drop, "--drop"),
        each(settings.categorical, "--categorical"),
        each([name for name in settings.numeric if source.find(name) != target], "--numeric"),
        each(settings.text, "--text"),
        None if settings.where is None else Where.of(settings.where, source),
    )
    for one, other in combinations(("categorical", "numeric", "text"), 2):
        if both := set(getattr(named, one)) & set(getattr(named, other)):
            raise UsageError(f'"{both.pop()}" cannot be both --{one} and --{other}.')
    rising, falling = each(settings.increasing, "--increasing"), each(settings.decreasing, "--decreasing")
    others = {"drop": named.drop, "categorical": named.categorical, "text": named.text, "time": named.time}
    others |= {"group": (named.group or "",), "weight": (named.weight or "",)}
    for option, names in (("increasing", rising), ("decreasing", falling)):
        for other, taken in others.items():
            if both := set(names) & set(taken):
                raise UsageError(f'"{both.pop()}" cannot be both --{option} and --{other}.')
        others[option] = names
    return replace(named, signs=dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1))


def assign_roles(source: Source, named: Named, sample: pl.DataFrame, share: float, words: bool, screen: bool) -> Roles:
    """`sample` holds this `share` of the table's rows. Without `words`, only the columns named for it give theirs."""
    left_out = dict.fromkeys(named.unused_index(source), INDEX)
    left_out |= dict.fromkeys(named.drop, "dropped as asked")
    for name, why in ((named.group, "the group"), (named.weight, "the weight")):
        if name and name not in (*named.categorical, *named.numeric):
            left_out[name] = why
    if named.weight in left_out:  # roles depend on how many columns there are, and weights must not change them
        sample = sample[[name for name in sample.columns if name != named.weight or name in named.time]]
    left_out = {name: why for name, why in left_out.items() if name in source.names}
    used: dict[str, list[str]] = {"number": [], "date": [], "text": []}
    coded, identifiers, mixed, worded, free = (list[str]() for _ in range(5))
    for name, dtype in sample.schema.items():
        if name == named.target or name in left_out:
            continue
        kind = "number" if dtype == pl.Float64 else "text" if dtype == pl.String else "date"
        stated = name in (*named.categorical, *named.numeric, *named.text, *named.time, *named.signs)
        role = kind if stated or kind == "date" else _role(source, sample, name, kind, share)
        if kind == "text" and (name in named.text or not (stated or name in source.declared)):
            gives = {"words"} if stated else text_gives(name, sample[name], role == "text", share, words)
            for part, names in (("numbers", mixed), ("words", worded)):
                names += [name] if part in gives else []
            free += [name] if gives == {"words"} else []
            identifiers += [name] if role == IDENTIFIER and "numbers" not in gives else []
            role = kind if gives else role
        elif role == IDENTIFIER:
            identifiers.append(name)
        if role in used:
            used[role].append(name)
            if role != kind:
                coded.append(name)
        else:
            left_out[name] = role
    time = order_of_time(sample, named.time)
    years = bool(time) and time[0] in used["number"] and bool(sample[time[0]].is_between(1000, 3000).all())
    dates = [name for name in time[:1] or used["date"] if name in used["date"]]
    dates = dates if len(dates) == 1 else list(filter(is_sale_date, dates))
    clock = [name for name in time if name in used["number"]] if years else dates if len(dates) == 1 else []
    numbers, dated, texts = (tuple(names) for names in used.values())
    table = tuple(name for name in source.names if left_out.get(name) != INDEX)
    schema = Schema(named.target, numbers, dated, texts, table, not source.has_header, tuple(clock))
    plausible = tuple(plausible_days(sample[name]) for name in dated) if screen else ()
    schema = replace(schema, mixed=tuple(mixed), worded=tuple(worded), free=tuple(free), plausible=plausible)
    return Roles(schema, named, left_out, tuple(coded), tuple(identifiers))


def plausible_days(dates: pl.Series) -> tuple[float, float]:
    """A stand-in counts once among the distinct days, however many rows it is on. Whole years keep these stable."""
    days = np.unique(dates.drop_nulls().to_physical().to_numpy() // MICROSECONDS_A_DAY)
    if len(days) < 3:
        return -np.inf, np.inf
    skipped = max(len(days) // 10, min(2, (len(days) - 1) // 2))
    first, last = days[skipped], days[-1 - skipped]
    reach = max(SPANS * (last - first), YEARS * YEAR)
    return float((first - reach) // YEAR * YEAR), float(-((-last - reach) // YEAR) * YEAR)


def order_of_time(sample: pl.DataFrame, names: tuple[str, ...]) -> list[str]:
    """Year, month, day: the year first wherever it was named."""
    return sorted(names, key=lambda name: sample[name].dtype != pl.Float64 or not (sample[name] > 31).any())


def _role(source: Source, sample: pl.DataFrame, name: str, kind: str, share: float) -> str:
    words, first = spaced(name), name == source.names[0]
    from_file = (
        not source.has_header and source.path is not None and sample.width > FEW_COLUMNS and sample.height >= FEW_ROWS
    )
    labels_rows = _is_nameless_index(source, name)
    counter = labels_rows or (first and from_file) or (name not in source.unnamed and COUNTER.fullmatch(words))
    own_id, other_id = OWN_ID.fullmatch(words), OTHER_ID.fullmatch(words)
    if kind == "number" and not (counter or own_id or other_id or CODE.fullmatch(words)):
        return kind
    values = sample[name].drop_nulls()
    if kind == "text":
        values = values.filter(~values.str.to_lowercase().is_in(list(MISSING_WORDS)))
    elif not ((values % 1 == 0) & (values.abs() < 2**53)).all():
        return kind
    if len(values) < 2:
        return kind if kind == "number" or not len(values) or len(values[0].split()) < 3 else FREE_TEXT
    # A sample meets only `share` of each value's repeats.
    rows_per_value = 1 + (len(values) / values.n_unique() - 1) / share
    if (own_id and rows_per_value < OWN_ID_ROWS) or (other_id and rows_per_value < OTHER_ID_ROWS):
        return IDENTIFIER
    if kind == "text":
        wordy = is_wordy(values)
        if rows_per_value < (FREE_TEXT_ROWS if wordy else TEXT_ID_ROWS):
            return FREE_TEXT if wordy else IDENTIFIER
        return kind
    if not counter:
        return "text"
    if labels_rows:  # its numbers repeat where frames were stacked or resampled
        return ROW_NUMBER
    if from_file:
        steps = values.diff().drop_nulls()
        return ROW_NUMBER if (steps == 1).all() or (share < 1 and (steps > 0).all()) else kind
    # A lone feature is the x of a small exercise, whatever it is called.
    return ROW_NUMBER if rows_per_value == 1 and sample.width > 2 else kind


def _is_nameless_index(source: Source, name: str) -> bool:
    """Whether a column is where pandas writes an index in a CSV or a workbook: before any name.

    When pandas reads that file, it calls the column "Unnamed: 0", wherever it is then moved.
    """
    if name not in source.unnamed:
        return False
    before = source.names[: source.names.index(name)]
    return source.unnamed.issuperset(before) or name.startswith("Unnamed: 0")
