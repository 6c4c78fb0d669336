"""A table whose layout is known, and the one loop that reads it: survey each partition, merge, decide."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path

import polars as pl

from ridgepole.errors import Option, RidgepoleError, UsageError, suggestion
from ridgepole.tables.dates.forms import DAY_AND_MONTH
from ridgepole.tables.options import ReadOptions, Wanted
from ridgepole.tables.table import Partition, Scratch, Spilled, Table, UntypedPartition, spill
from ridgepole.tables.tally import Ambiguity, Seen, Tally, add
from ridgepole.tables.totals import Without, find_totals, peaks_of
from ridgepole.tables.values.habits import Habits, convention_of
from ridgepole.tables.values.inference import TypeInference
from ridgepole.tables.values.rule import DOUBTFUL_MARKS, DTYPES, Rule
from ridgepole.tables.values.survey import survey
from ridgepole.tables.words import counted, match_key, quoted
from ridgepole.workers import Workers

MOST_PROBLEMS = 10  # that an error spells out; it only names the columns of any more


@dataclass(frozen=True)
class Cut:
    """How a source is to be cut into partitions."""

    scratch: Scratch
    remote: bool  # they must work on other machines
    keeps_blank_rows: bool


def cannot_read(dtype: pl.DataType) -> str:
    return f"its type, {dtype}, cannot be read. Save it as text or as plain numbers"


@dataclass(eq=False)
class Source:
    name: str
    path: Path | None
    names: list[str]
    format: str
    cut: Callable[[Cut], tuple[list[UntypedPartition], list[str]]] = field(repr=False)  # with notes on what it left out
    options: ReadOptions = field(default_factory=ReadOptions)
    unnamed: set[str] = field(default_factory=set)
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    in_memory: bool = False
    sep: str | None = None  # of a text file
    sample: Sequence[Sequence[str]] = field(default=(), repr=False)  # its first data rows
    declared: set[str] = field(default_factory=set)  # the columns whose type in a frame is a category
    unreadable: dict[str, str] = field(default_factory=dict)  # columns, and why; that matters only if one is used
    is_frame: bool = False  # its caller may hold something for each row
    encoding: str | None = None  # of a text file that is not Unicode
    index: set[str] = field(default_factory=set)  # the columns that hold pandas' row labels

    @property
    def short_name(self) -> str:
        """Without its folder."""
        return self.path.name if self.path else self.name

    @cached_property
    def _own(self) -> set[str]:
        return set(self.names)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {match_key(name): name for name in reversed(self.names)}

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column's name."""
        tidy = " ".join(str(name).split())
        return tidy if tidy in self._own else self._by_key.get(match_key(tidy))

    def require(self, name: str, option: str | Option = "") -> str:
        """As `find`, but an absent column is an error, which opens with the `option` that named it."""
        own = self.find(name)
        if own is None:
            opening = (option, ": ") if option else ()
            raise RidgepoleError(*opening, f"{self.name} has no column {quoted(name)}.{suggestion(name, self.names)}")
        return own

    def habits(self, tallies: Mapping[str, Tally]) -> Habits:
        """What `tallies` suggest, along with the first rows of the columns that they leave out."""
        others = {
            name: [row[index] for row in self.sample]
            for index, name in enumerate(self.names)
            if name not in tallies and self.sample
        }
        columns = survey(pl.DataFrame(others), dict.fromkeys(others), None)
        return Habits.of({n: c.tally for n, c in columns.items()} | dict(tallies), self.options, self.sep)

    def read(
        self,
        kinds: Mapping[str, Wanted] | None = None,
        workers: Workers = Workers(),  # noqa: B008
        *,
        target: str | None = None,
        predicting: bool = False,
    ) -> Table:
        """Type the named columns, or all. A kind of None is decided from the values.

        Totals are left out, but from a frame only when its `target` column is to be learned or tested on. When
        `predicting`, blank rows keep their places, and that column only helps to find totals.
        """
        wanted = dict[str, Wanted].fromkeys(self.names) if kinds is None else {self.require(n): kinds[n] for n in kinds}
        if unknown := set(wanted.values()) - {None, "time", "time part", *DTYPES}:
            raise UsageError(f"A column's kind is number, date or text, not {unknown.pop()!r}.")
        if name := next((name for name in wanted if name in self.unreadable), None):
            way = "" if wanted[name] or not target else f", or pass --drop {quoted(name)}"
            raise RidgepoleError(f"{self.name}, column {quoted(name)}: {self.unreadable[name]}{way}.")
        wanted |= {name: wanted[name] or "text" for name in self.declared if name in wanted}
        wanted = {name: self.options.convention.wanted(name, kind) for name, kind in wanted.items()}
        has_totals = not self.is_frame or (target is not None and not predicting)
        surveyed = wanted | ({target: None} if has_totals and target and target not in wanted else {})
        scratch = Scratch()
        try:
            partitions, notes = self.cut(Cut(scratch, workers.client is not None, predicting))
            drafts, skipped = self._drafts(partitions, surveyed, workers, scratch)
            if has_totals and (totals := find_totals([d.partition for d in drafts], [d.peaks for d in drafts])):
                table = Table(self, 0, {}, [], [draft.partition for draft in drafts], scratch)
                where = table.place_within(totals[0]) + (" and on" if totals[1:] else "")
                notes = [f"Skipped {counted(len(totals), 'row')} of totals, known by the sums: {where}.", *notes]
                # Their labels and gaps must not count towards any column's kind.
                partitions = [Without.of(partition, totals) for partition in table.partitions]
                drafts, _ = self._drafts(partitions, surveyed, workers, scratch)
            notes = self.notes + [f"Skipped {counted(n, what)}." for what, n in skipped.items() if n] + notes
            if predicting:
                notes += [f"Column {quoted(name)} is left blank: {why}." for name, why in self.unreadable.items()]
            return self._table(drafts, wanted, notes, workers, scratch)
        except BaseException:
            scratch.close()
            raise

    def _drafts(
        self, partitions: list[UntypedPartition], kinds: dict[str, Wanted], workers: Workers, scratch: Scratch
    ) -> tuple[list["_Draft"], Counter[str]]:
        """Those that have rows, and what all of them skipped."""
        remote = workers.client is not None
        spills = len(partitions) > 1 and not remote and not self.in_memory
        jobs = [(untyped, scratch.new_file() if spills else None) for untyped in partitions]
        task = partial(_first_pass, kinds, self.options, self.sep, keep=not remote)
        skipped: Counter[str] = Counter()
        drafts, rows = [], 0
        for draft in workers.map(task, jobs, stage="Reading"):
            skipped.update(draft.skipped)
            if draft.partition.rows:
                drafts.append(replace(draft, partition=replace(draft.partition, start=rows)))
            rows += draft.partition.rows
        if not rows:
            raise RidgepoleError(f"{self.name} has {'a header but ' if self.has_header else ''}no rows of data.")
        return drafts, skipped

    def _table(
        self,
        drafts: list["_Draft"],
        kinds: dict[str, Wanted],
        notes: list[str],
        workers: Workers,
        scratch: Scratch,
    ) -> Table:
        tallies: dict[str, Tally] = {name: {} for name in kinds}
        for draft, name in product(drafts, kinds):
            for trait, seen in draft.tallies[name].items():
                add(tallies[name], trait, seen._replace(row=seen.row + draft.partition.start) if seen.text else seen)
        partitions = [draft.partition for draft in drafts]
        table = Table(self, sum(partition.rows for partition in partitions), {}, notes, partitions, scratch)
        rules = self._decide(table, tallies, kinds)
        table.kinds = {name: rule.kind for name, rule in rules.items()}
        table.convention = convention_of(rules, tallies, self.options, self.sep, self.encoding)
        table.partitions = list(replace(workers, client=None).map(partial(_settle, rules, scratch), drafts))
        return table

    def _decide(self, table: Table, tallies: dict[str, Tally], kinds: dict[str, Wanted]) -> dict[str, Rule]:
        ambiguous = (*DOUBTFUL_MARKS, f"two ways {DAY_AND_MONTH}")
        unsettled = any(trait in tally for tally in tallies.values() for trait in ambiguous)
        habits = self.habits(tallies) if unsettled else Habits.of({}, self.options, self.sep)
        rules, problems = {}, {}
        for name, tally in tallies.items():
            inference = TypeInference(name, tally, kinds[name], habits)
            try:
                rules[name] = inference.rule()
            except Ambiguity as ambiguity:
                problems[name] = ambiguity
            table.notes += inference.notes
            if inference.strays:
                table.strays[name] = inference.strays
        if problems:
            told, rest = list(problems)[:MOST_PROBLEMS], list(problems)[MOST_PROBLEMS:]
            parts = []
            for name in told:
                parts += ["\n", f"{table.place(problems[name].row)}, column {quoted(name)}: ", problems[name].problem]
            if rest:
                parts.append(f"\nLikewise: {', '.join(map(quoted, rest))}.")
            raise RidgepoleError(*parts[1:])
        return rules


@dataclass
class _Draft:
    """A partition, typed by the rules that its own cells suggest. They nearly always hold for the whole table."""

    partition: Partition
    tallies: dict[str, Tally]
    skipped: dict[str, int]
    peaks: dict[str, float] = field(default_factory=dict)


def _first_pass(
    kinds: dict[str, Wanted],
    options: ReadOptions,
    sep: str | None,
    job: tuple[UntypedPartition, Path | None],
    keep: bool,
) -> _Draft:
    untyped, file = job
    numeric = {name for name, kind in kinds.items() if kind in (None, "number")}
    cells = untyped.load(list(kinds) or None, numeric)
    if not cells.frame.height:
        return _Draft(Partition(0, 0, untyped, {}, None), {}, cells.skipped)
    columns = survey(cells.frame if kinds else pl.DataFrame(), kinds, options.date_format)
    tallies = {name: column.tally for name, column in columns.items()}
    for name in cells.parsed:
        add(tallies[name], "decimal .", Seen(cells.frame.height))
    habits, rules = Habits.of(tallies, options, sep), dict.fromkeys(tallies, Rule("text"))
    for name, tally in tallies.items():
        with suppress(Ambiguity):  # the other partitions may settle it
            rules[name] = TypeInference(name, tally, kinds[name], habits).rule()
    frame = pl.DataFrame({name: columns[name].convert(rule) for name, rule in rules.items()})
    stored = spill(frame, file) if file else frame if keep else None
    partition = Partition(0, cells.frame.height, untyped, rules, options.date_format, stored)
    return _Draft(partition, tallies, cells.skipped, peaks_of(frame))


def _settle(rules: dict[str, Rule], scratch: Scratch, draft: _Draft) -> Partition:
    """The partition under the table's rules. It is read again only if they change one of its values."""
    partition = replace(draft.partition, scratch=scratch)
    changed = [n for n, rule in rules.items() if not rule.reads_like(partition.rules[n], draft.tallies[n])]
    if partition.stored is None or all(not draft.tallies[name] for name in changed):
        return replace(partition, rules=rules, blank=changed)
    afresh = replace(partition, rules=rules, stored=None)
    frame = afresh.frame()
    stored = spill(frame, scratch.new_file()) if isinstance(partition.stored, Spilled) else frame
    return replace(afresh, stored=stored)
