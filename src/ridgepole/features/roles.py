"""What each column is for: a number, a date, a category, or nothing that a model should see."""

import re
from dataclasses import dataclass

import polars as pl

from ridgepole.errors import UsageError
from ridgepole.features.columns import Schema
from ridgepole.features.findings import listed
from ridgepole.settings import Settings
from ridgepole.tables import MISSING_WORDS, Kind, Source, match_key

_THING = "parcel|property|house|home|listing|sale|transaction|record|row|customer|user|person|patient|order|account|mls"
# Names are matched as lower-case words with one space between them.
_OWN_ID = re.compile(
    rf"id|pid|uid|uuid|guid|apn|pin|uprn|parcel|(({_THING}) ?(id|key|no|number|ref|code))|编号|房源编号"
)
_OTHER_ID = re.compile(r"(.* )?(id|uuid|guid|identifier|ref|key)|id .*|.*(编号|编码)")
_COUNTER = re.compile(
    r"|order|instant|index|idx|row|rownames?|row (names?|num|no|index)"
    r"|no|nr|num|number|obs|observation|record|serial|(s|sl|sr|serial) ?no|level 0|序号|行号"
)
_CODE = re.compile(
    r"(.* )?(zip|zip ?code|zip ?5|post ?code|postal|postal ?code"
    r"|plz|postleitzahl|pincode|fips|geoid|tract|code)|.*(邮编|邮政编码|代码)"
)

# Rows for each value, below which a column tells rows apart and does not group them. A parcel can sell many times.
OWN_ID_ROWS, OTHER_ID_ROWS, FREE_TEXT_ROWS, TEXT_ID_ROWS = 20, 2, 2, 1.2
FEW_COLUMNS, FEW_ROWS = 4, 30  # in a smaller file with no header, a first column that counts up is an exercise's x
SENTENCE = 5  # breaks between words; an address has fewer

IDENTIFIER, ROW_NUMBER, FREE_TEXT = "an identifier", "a row number", "free text"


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

    def kinds(self, source: Source) -> dict[str, Kind | None]:
        """What to read, and as what."""
        needed = (self.group, self.weight, *self.time)
        kinds: dict[str, Kind | None] = {n: None for n in source.names if n not in self.drop or n in needed}
        kinds.update(dict.fromkeys(self.categorical, "text"))
        if self.group and self.group not in self.time:
            kinds[self.group] = "text"
        kinds.update({name: "number" for name in (*self.numeric, self.weight, self.target) if name in kinds})
        return kinds


@dataclass(frozen=True)
class Roles:
    schema: Schema
    named: Named
    left_out: dict[str, str]  # each column, and why
    coded: tuple[str, ...]  # whole numbers taken as categories, because of their names

    def notes(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, why in self.left_out.items():
            by_reason.setdefault(why, []).append(name)
        notes = []
        if by_reason:
            notes.append("Left out: " + "; ".join(f"{listed(names)} ({why})" for why, names in by_reason.items()) + ".")
        if self.coded:
            notes.append(f"Named as codes, so taken as categories: {listed(list(self.coded))}.")
        return notes

    @property
    def identifiers(self) -> list[str]:
        return [name for name, why in self.left_out.items() if why == IDENTIFIER]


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
    )
    if both := set(named.categorical) & set(named.numeric):
        raise UsageError(f'"{both.pop()}" cannot be both --categorical and --numeric.')
    return named


def assign_roles(source: Source, named: Named, sample: pl.DataFrame, share: float) -> Roles:
    """`sample` holds this `share` of the table's rows."""
    left_out = dict.fromkeys(named.drop, "dropped as asked")
    for name, why in ((named.group, "the group"), (named.weight, "the weight")):
        if name and name not in (*named.categorical, *named.numeric):
            left_out[name] = why
    used: dict[str, list[str]] = {"number": [], "date": [], "text": []}
    coded = []
    for name, dtype in sample.schema.items():
        if name == named.target or name in left_out:
            continue
        kind = "number" if dtype == pl.Float64 else "text" if dtype == pl.String else "date"
        stated = name in named.categorical or name in named.numeric or name in named.time
        role = kind if stated or kind == "date" else _role(source, sample, name, kind, share)
        if role in used:
            used[role].append(name)
            if role != kind:
                coded.append(name)
        else:
            left_out[name] = role
    time = order_of_time(sample, named.time)
    years = bool(time) and time[0] in used["number"] and bool(sample[time[0]].is_between(1000, 3000).all())
    dates = [name for name in time[:1] or used["date"] if name in used["date"]]
    clock = [name for name in time if name in used["number"]] if years else dates * (len(dates) == 1)
    numbers, dated, texts = (tuple(names) for names in used.values())
    schema = Schema(named.target, numbers, dated, texts, tuple(source.names), not source.has_header, tuple(clock))
    return Roles(schema, named, left_out, tuple(coded))


def order_of_time(sample: pl.DataFrame, names: tuple[str, ...]) -> list[str]:
    """Year, month, day: the year first wherever it was named."""
    return sorted(names, key=lambda name: sample[name].dtype != pl.Float64 or not (sample[name] > 31).any())


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", match_key(spaced)))


def _role(source: Source, sample: pl.DataFrame, name: str, kind: str, share: float) -> str:
    words, first = _words(name), name == source.names[0]
    from_file = (
        not source.has_header and source.path is not None and sample.width > FEW_COLUMNS and sample.height >= FEW_ROWS
    )
    counter = (first and (name in source.unnamed or from_file)) or (
        name not in source.unnamed and _COUNTER.fullmatch(words)
    )
    own_id, other_id = _OWN_ID.fullmatch(words), _OTHER_ID.fullmatch(words)
    if kind == "number" and not (counter or own_id or other_id or _CODE.fullmatch(words)):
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
        wordy = float(values.head(1000).str.count_matches(r"\s+|\p{Han}{3}").mean()) >= SENTENCE  # type: ignore[arg-type]
        if rows_per_value < (FREE_TEXT_ROWS if wordy else TEXT_ID_ROWS):
            return FREE_TEXT if wordy else IDENTIFIER
        return kind
    if not counter:
        return "text"
    if from_file:
        steps = values.diff().drop_nulls()
        return ROW_NUMBER if (steps == 1).all() or (share < 1 and (steps > 0).all()) else kind
    # A lone feature is the x of a small exercise, whatever it is called.
    return ROW_NUMBER if rows_per_value == 1 and (sample.width > 2 or name in source.unnamed) else kind
