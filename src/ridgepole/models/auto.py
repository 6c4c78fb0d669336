"""The default model, top to bottom: a list of stages around a blend.

Each stage takes something out of the problem, such as doubtful sales or the market's rise, and
hands what is left to the next. The blend learns the rest. Then the stages are undone in reverse,
each putting its part back into the predictor. `deep` and `kernel` run the same stages around one
member in place of the blend.

`benchmarks/ablation.py` measures what each stage earns.
"""

from functools import partial

from ridgepole.features.batch import Rows
from ridgepole.models.additive.terms import is_sparse
from ridgepole.models.base import Fit, Job, sample_limit
from ridgepole.models.blend.fit import fit_blend
from ridgepole.models.blend.members import Shared, fit_one
from ridgepole.models.recipes import DeepRecipe, KernelRecipe
from ridgepole.models.stages.correct import CorrectStage
from ridgepole.models.stages.driver import fit_in_stages
from ridgepole.models.stages.extrapolate import ExtrapolateStage
from ridgepole.models.stages.market.stage import MarketStage
from ridgepole.models.stages.monotone.stage import MonotoneStage
from ridgepole.models.stages.pairs import PairsStage
from ridgepole.models.stages.pilot import PilotedRows
from ridgepole.models.stages.screen import ScreenStage
from ridgepole.settings import Assisted, Deep, Kernel

STAGES = (
    ScreenStage,  # sets aside the rows that cannot be believed
    PairsStage,  # finds the categories that matter together
    MarketStage,  # takes the market index out of the target
    # Takes out the effect of constrained columns. It stands before extrapolation, whose
    # differences of two predictions would not keep their order.
    MonotoneStage,
    ExtrapolateStage,  # holds numbers to their training range, and carries the relation on beyond
    CorrectStage,  # learns what the blend leaves of each level and word
)

# Under a time limit, additive fits of this many rows take about a third of it.
ROWS_A_SECOND = 12_000
FEWEST_WHEN_HURRIED = 20_000


def fit_auto(model: Assisted, rows: Rows, job: Job) -> Fit:
    """Fits `auto`, `deep` or `kernel`, or the blend that an earlier fit of `auto` chose."""
    in_memory = PilotedRows.of(rows, _affordable_rows(rows, job))
    return fit_in_stages(STAGES, partial(_fit_core, model), in_memory, job)


def _fit_core(model: Assisted, rows: Rows, job: Job) -> Fit:
    """Learns what the stages have left."""
    if isinstance(model, Deep):
        return fit_one(DeepRecipe(), rows, job, Shared())
    if isinstance(model, Kernel):
        return fit_one(KernelRecipe(model.keep_rows), rows, job, Shared())
    return fit_blend(model, rows, job, fit_one)


def _affordable_rows(rows: Rows, job: Job) -> int:
    """As many as memory holds. An additive fit cannot be cut short, so it may need fewer."""
    layout = rows.layout
    limit = sample_limit(layout)
    if layout.clock or is_sparse(layout) or rows.options.relative or any(rows.options.signs):
        return int(min(limit, max(ROWS_A_SECOND * job.seconds_left(), FEWEST_WHEN_HURRIED)))
    return limit
