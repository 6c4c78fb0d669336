"""What a model file holds, as text: above all, whatever could tell of particular rows."""

from collections.abc import Iterator

from ridgepole.analysis.summary import Contents, Summary
from ridgepole.report.text.layout import bullets, paragraphs
from ridgepole.report.text.summary import columns_by_kind, summary_text
from ridgepole.tables.words import counted, listed

MOST_NAMES = 200


def model_text(summary: Summary) -> str:
    """A saved model's summary, its columns, and what its file holds."""
    kinds = columns_by_kind(summary.encoder.schema)
    columns = [
        f"{kind}: {listed(list(names), MOST_NAMES)}." for kind, names in kinds.items() if names
    ]
    return paragraphs([summary_text(summary)], bullets([*columns, *_holds(summary.contents)]))


def _holds(contents: Contents) -> Iterator[str]:
    if contents.rows:
        yield (
            f"This file holds the features of {counted(contents.rows, 'training row')}, and "
            "weights that give back their targets. Share it as you would the table."
        )
    else:
        yield "This file holds no training rows."
    if contents.centres:
        yield (
            f"Its kernel holds {counted(contents.centres, 'centre')}, "
            "each the average of three rows or more."
        )
    if contents.small_levels:
        columns = [f"{name} ({count:,})" for name, count in contents.small_levels.items()]
        yield (
            "Levels of one or two rows have numbers of their own, which can give back those "
            f"rows' targets: {listed(columns, MOST_NAMES)}."
        )
    if contents.pooled_levels:
        yield (
            f"For {counted(contents.pooled_levels, 'level')} of one or two rows, it holds at most "
            "whether they were above or below what the other columns predict."
        )
    if contents.words:
        yield (
            f"It holds {contents.words:,} words and phrases, each of which five rows or more share."
        )
    if contents.row_hashes:
        yield (
            f"It holds hashes of {counted(contents.row_hashes, 'training row')}, "
            "which can confirm a guess at one."
        )
    levels = ""
    if contents.level_names:
        levels = f"the names and counts of {counted(contents.level_names, 'level')}; "
    yield (
        f"It holds this summary; the weights; the table's column names; {levels}the range and "
        "some quantiles of each number, date and the target; and the sizes of held-out errors, "
        "apart from their rows."
    )
