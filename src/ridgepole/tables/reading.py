"""The one loop that reads a table: survey each partition, add up the tallies, and decide.

Each partition is first typed by the rules that its own cells suggest. Those nearly always hold for
the whole table, so it is read a second time only if the table's rules change one of its values.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ridgepole.errors import Part, RidgepoleError
from ridgepole.tables.dates.forms import DAY_AND_MONTH
from ridgepole.tables.options import ReadOptions, Wanted
from ridgepole.tables.scratch import Scratch, Spilled, spill
from ridgepole.tables.table import Partition, Table, UntypedPartition
from ridgepole.tables.tally import Ambiguity, Seen, Tally, add
from ridgepole.tables.totals.search import Without, find_totals, peaks_of
from ridgepole.tables.values.habits import Habits, convention_of
from ridgepole.tables.values.inference import TypeInference
from ridgepole.tables.values.rule import DOUBTFUL_MARKS, Rule
from ridgepole.tables.values.survey import survey
from ridgepole.tables.words import counted, quoted
from ridgepole.workers import Workers

if TYPE_CHECKING:
    from ridgepole.tables.source import Source

MOST_PROBLEMS = 10  # that an error spells out; it only names the columns of any more
_NEED_HABITS = (*DOUBTFUL_MARKS, f"two ways {DAY_AND_MONTH}")  # traits that a column leaves open


@dataclass
class Draft:
    """A partition, typed by the rules that its own cells suggest."""

    partition: Partition
    tallies: dict[str, Tally]
    skipped: dict[str, int]
    peaks: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Reading:
    source: "Source"
    workers: Workers
    scratch: Scratch

    def draft(
        self, partitions: Sequence[UntypedPartition], wanted: dict[str, Wanted], has_totals: bool
    ) -> tuple[list[Draft], list[str]]:
        """The drafts, and notes on the rows that were skipped."""
        drafts, skipped = self._drafts(partitions, wanted)
        notes = [f"Skipped {counted(count, what)}." for what, count in skipped.items() if count]
        table = self._table(drafts, notes)
        peaks = [draft.peaks for draft in drafts]
        if has_totals and (totals := find_totals(table.partitions, peaks)):
            where = table.place_within(totals[0]) + (" and on" if len(totals) > 1 else "")
            rows = counted(len(totals), "row")
            notes.append(f"Skipped {rows} of totals, known by the sums: {where}.")
            # Their labels and gaps must not count towards any column's kind.
            drafts, _ = self._drafts([Without.of(one, totals) for one in table.partitions], wanted)
        return drafts, notes

    def settle(self, drafts: list[Draft], wanted: dict[str, Wanted], notes: list[str]) -> Table:
        """The table, with one rule for each column in all of its partitions."""
        source = self.source
        table = self._table(drafts, notes)
        tallies = {name: _whole_tally(drafts, name) for name in wanted}
        rules = self._decide(table, tallies, wanted)
        table.kinds = {name: rule.kind for name, rule in rules.items()}
        table.convention = convention_of(
            rules, tallies, source.options, source.sep, source.encoding
        )
        on_this_machine = replace(self.workers, client=None)
        table.partitions = list(on_this_machine.map(partial(_settled, rules, self.scratch), drafts))
        return table

    def _table(self, drafts: list[Draft], notes: list[str]) -> Table:
        partitions = [draft.partition for draft in drafts]
        rows = sum(partition.rows for partition in partitions)
        return Table(self.source, rows, {}, notes, partitions, self.scratch)

    def _drafts(
        self, partitions: Sequence[UntypedPartition], wanted: dict[str, Wanted]
    ) -> tuple[list[Draft], Counter[str]]:
        """The drafts that have rows, and what all of them skipped."""
        source = self.source
        remote = self.workers.client is not None
        spills = len(partitions) > 1 and not remote and not source.in_memory
        jobs = [(untyped, self.scratch.new_file() if spills else None) for untyped in partitions]
        task = partial(_first_pass, wanted, source.options, source.sep, keep=not remote)
        skipped: Counter[str] = Counter()
        drafts = []
        rows = 0
        for draft in self.workers.map(task, jobs, stage="Reading"):
            skipped.update(draft.skipped)
            if draft.partition.rows:
                drafts.append(replace(draft, partition=replace(draft.partition, start=rows)))
            rows += draft.partition.rows
        if not rows:
            header = "a header but " if source.has_header else ""
            raise RidgepoleError(f"{source.name} has {header}no rows of data.")
        return drafts, skipped

    def _decide(
        self, table: Table, tallies: dict[str, Tally], wanted: dict[str, Wanted]
    ) -> dict[str, Rule]:
        """Each column's rule. What was assumed goes into the table's notes and strays."""
        if any(trait in tally for tally in tallies.values() for trait in _NEED_HABITS):
            habits = self.source.habits(tallies)
        else:
            habits = Habits.of({}, self.source.options, self.source.sep)
        rules = {}
        problems = {}
        for name, tally in tallies.items():
            inference = TypeInference(name, tally, wanted[name], habits)
            try:
                rules[name] = inference.rule()
            except Ambiguity as ambiguity:
                problems[name] = ambiguity
            table.notes += inference.notes
            if inference.strays:
                table.strays[name] = inference.strays
        if problems:
            raise _listing(table, problems)
        return rules


def _listing(table: Table, problems: Mapping[str, Ambiguity]) -> RidgepoleError:
    """One error for all the columns that cannot be read."""
    names = list(problems)
    parts: list[Part] = []
    for name in names[:MOST_PROBLEMS]:
        where = f"{table.place(problems[name].row)}, column {quoted(name)}: "
        parts += ["\n" if parts else "", where, problems[name].problem]
    if rest := names[MOST_PROBLEMS:]:
        parts.append(f"\nLikewise: {', '.join(map(quoted, rest))}.")
    return RidgepoleError(*parts)


def _whole_tally(drafts: Sequence[Draft], name: str) -> Tally:
    """A column's tally, whose examples have their rows in the table and not in a partition."""
    tally: Tally = {}
    for draft in drafts:
        for trait, seen in draft.tallies[name].items():
            in_table = seen._replace(row=seen.row + draft.partition.start) if seen.text else seen
            add(tally, trait, in_table)
    return tally


def _first_pass(
    wanted: dict[str, Wanted],
    options: ReadOptions,
    sep: str | None,
    job: tuple[UntypedPartition, Path | None],
    keep: bool,
) -> Draft:
    """The typed rows go to the job's file if it has one. Otherwise `keep` holds them in memory."""
    untyped, file = job
    numeric = {name for name, kind in wanted.items() if kind in (None, "number")}
    cells = untyped.load(list(wanted) or None, numeric)
    rows = cells.frame.height
    if not rows:
        return Draft(Partition(0, 0, untyped, {}, None), {}, cells.skipped)
    columns = survey(cells.frame if wanted else pl.DataFrame(), wanted, options.date_format)
    tallies = {name: column.tally for name, column in columns.items()}
    for name in cells.parsed:
        add(tallies[name], "decimal .", Seen(rows))
    habits = Habits.of(tallies, options, sep)
    rules = dict.fromkeys(tallies, Rule("text"))
    for name, tally in tallies.items():
        with suppress(Ambiguity):  # the other partitions may settle it
            rules[name] = TypeInference(name, tally, wanted[name], habits).rule()
    frame = pl.DataFrame({name: columns[name].convert(rule) for name, rule in rules.items()})
    partition = Partition(0, rows, untyped, rules, options.date_format)
    if keep:
        partition = replace(partition, stored=spill(frame, file) if file else frame)
    return Draft(partition, tallies, cells.skipped, peaks_of(frame))


def _settled(rules: dict[str, Rule], scratch: Scratch, draft: Draft) -> Partition:
    """A draft's partition under the table's rules."""
    drafted = draft.partition
    changed = [
        name
        for name, rule in rules.items()
        if not rule.reads_like(drafted.rules[name], draft.tallies[name])
    ]
    partition = replace(drafted, rules=rules, scratch=scratch)
    if drafted.stored is None or not any(draft.tallies[name] for name in changed):
        return replace(partition, blank=changed)
    frame = replace(partition, stored=None).frame()
    was_spilled = isinstance(drafted.stored, Spilled)
    return replace(partition, stored=spill(frame, scratch.new_file()) if was_spilled else frame)
