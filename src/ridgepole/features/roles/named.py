"""The columns that the user named in options, checked against the table and each other."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations, product

from ridgepole.errors import Option, UsageError
from ridgepole.features.where import Where
from ridgepole.settings import Settings
from ridgepole.tables import Source, Wanted

_KINDS = ("categorical", "numeric", "text")
_SIGNS = ("increasing", "decreasing")
_IDENTIFIERS = ("id", "deed")
# The pairs of options that cannot name the same column.
_CONFLICTS = (
    *combinations(_KINDS, 2),
    *product(_SIGNS, ("drop", "categorical", "text", "time", "group", "weight")),
    ("decreasing", "increasing"),
    *product(_IDENTIFIERS, (*_KINDS, *_SIGNS, "time", "weight", "coordinates")),
    ("coordinates", "time"),
)


@dataclass(frozen=True)
class Named:
    """The columns that the user named, in the table's own spelling."""

    target: str
    group: str | None = None
    weight: str | None = None
    time: tuple[str, ...] = ()
    id: str | None = None
    deed: str | None = None
    coordinates: tuple[str, ...] = ()
    coordinate_unit: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    where: Where | None = None
    signs: dict[str, int] = field(default_factory=dict)  # 1 for increasing, and −1 for decreasing

    @property
    def features(self) -> set[str]:
        """The columns that an option asks the model to use, whatever they look like."""
        return {*self.categorical, *self.numeric, *self.text, *self.time, *self.signs}

    @property
    def never_features(self) -> dict[str, str]:
        """The columns that an option keeps from the model, and why."""
        reasons = dict.fromkeys(self.drop, "dropped as asked")
        for name, why in ((self.group, "the group"), (self.weight, "the weight")):
            if name and name not in (*self.categorical, *self.numeric):
                reasons[name] = why
        return reasons

    def kinds(self, source: Source) -> dict[str, Wanted]:
        """The columns to read, each with its kind, or with None if its cells are to decide."""
        needed = {self.group, self.weight, self.id, self.deed, *self.time, *self.coordinates}
        needed.update(self.where.columns.values() if self.where else ())
        unread = {*self.drop, *self.unused_index(source)} - needed
        kinds: dict[str, Wanted] = {name: None for name in source.names if name not in unread}
        kinds.update(dict.fromkeys(self.time, "time"))
        texts = [*self.categorical, *self.text, self.id, self.deed]
        numbers = [*self.numeric, *self.signs, self.weight, self.target]
        if self.group not in self.time:
            texts.append(self.group)
        if len(self.coordinates) == 1:
            texts += self.coordinates
        else:
            numbers += [name for name in self.coordinates if name not in texts]
        kinds.update({name: "text" for name in texts if name})
        kinds.update({name: "number" for name in numbers if name in kinds})
        return kinds

    def unused_index(self, source: Source) -> list[str]:
        """The columns of pandas' index that no option asks for."""
        asked = {self.target, self.id, self.deed, *self.features, *self.coordinates}
        return [name for name in source.names if name in source.index and name not in asked]


def name_columns(source: Source, target: str, settings: Settings) -> Named:
    """Finds the columns that settings name. One that is absent, or has two jobs, is an error."""

    def found(names: Iterable[str], option: str) -> tuple[str, ...]:
        columns = tuple(dict.fromkeys(source.require(name, Option(option)) for name in names))
        if target in columns:
            raise UsageError(
                f'"{target}" is the target, so it cannot also be given to ', Option(option), "."
            )
        return columns

    given = {}
    for option in ("group", "weight", *_IDENTIFIERS):
        name = getattr(settings, option)
        given[option] = found([] if name is None else [name], option)
    for option in ("time", "coordinates", "drop", *_KINDS, *_SIGNS):
        names = _one_by_one(getattr(settings, option), source)
        if option == "numeric":  # as the target is anyway
            names = [name for name in names if source.find(name) != target]
        given[option] = found(names, option)
    _refuse_conflicts(given)

    def only(option: str) -> str | None:
        return next(iter(given[option]), None)

    return Named(
        target,
        group=only("group"),
        weight=only("weight"),
        time=given["time"],
        id=only("id"),
        deed=only("deed"),
        coordinates=given["coordinates"],
        coordinate_unit=settings.coordinate_unit,
        drop=given["drop"],
        categorical=given["categorical"],
        numeric=given["numeric"],
        text=given["text"],
        where=None if settings.where is None else Where.of(settings.where, source),
        signs=dict.fromkeys(given["increasing"], 1) | dict.fromkeys(given["decreasing"], -1),
    )


def _one_by_one(names: Iterable[str], source: Source) -> list[str]:
    """One name may list several, with commas, unless a column is called just that."""
    parts = []
    for name in names:
        parts += [name] if source.find(name) else name.split(",")
    return parts


def _refuse_conflicts(given: dict[str, tuple[str, ...]]) -> None:
    for one, other in _CONFLICTS:
        for name in given[one]:
            if name in given[other]:
                raise UsageError(
                    f'"{name}" cannot be both ', Option(one), " and ", Option(other), "."
                )
    if len(given["coordinates"]) > 2:
        raise UsageError(
            Option("coordinates"),
            f" takes two columns, or one that holds both, and not {len(given['coordinates'])}.",
        )
