"""How many networks `deep` trains, how wide and for how long, given the table.

The constants were tuned together on the benchmarks' tables, for the least error in a fixed time.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ridgepole.features.batch import FOLDS
from ridgepole.models.network.losses import HUBER
from ridgepole.models.network.optimisers import SOAP
from ridgepole.models.network.training import Plan
from ridgepole.models.recipes import DeepRecipe, effort_for

# Width and epochs. With its constant unit, a layer fills whole vectors. Narrow networks win in the same time,
NARROW, WIDE = (31, 27), (63, 9)
MANY_ROWS = 250_000  # until here
BATCH, SMALL_BATCH, SMALL_BATCH_ROWS = 256, 128, 10_000  # under that many rows, more steps beat steadier ones
FEWEST_BATCHES = 4  # in an epoch; larger ones only cost more
FEWEST_STEPS, FEWEST_NOISY_STEPS, MOST_STEPS = 1000, 500, 30_000  # only a sharp target repays many epochs
NETWORKS, QUICK_NETWORKS, QUICK_STEPS = 6, 8, 600  # short runs differ more, and cost less
FEWEST_HELD_OUT = 150  # rows, for ranges; a small table trains on more of its folds to reach that
BETA2 = 0.9
FINISHING = 0.2  # of the steps; a tenth more rows is worth a few percent on a small table with a sharp target
PILOT_STEPS = 240  # of one network, which shows how much of the target's variance is noise
NOISY, EXACT = 0.1, 0.01  # shares of that variance that the pilot leaves
# With next to no noise the mean is the median, and absolute errors keep their pull on rows that are nearly right.
EXACT_DELTA = 0.01
# Between these shares, the rate and the weight decay move to these multiples, and so fit less of the noise.
CAUTIOUS, CAUTIOUS_RATE, CAUTIOUS_DECAY = (0.05, 0.3), 0.3, 15
MEDIAN_EPOCHS = 18  # prices are noisy, and more only fit that
MEDIAN_WIDTH = 47  # for at least as many inputs, as long texts give; fewer epochs pay for it
MEDIAN_DELTA = 0.05  # standard deviations of the target, at which the loss turns from squared to absolute


class Schedule(NamedTuple):
    networks: int
    width: int
    plan: Plan
    finishing: float = 0.0  # the share of the steps that come last, on every row


def schedule(recipe: DeepRecipe, rows: int, inputs: int, median: bool, pilot: Callable[[Schedule], float]) -> Schedule:
    """`pilot` trains one network, and gives its mean squared error on held-out rows."""
    batch = max(1, min(int(recipe.batch * (SMALL_BATCH if rows < SMALL_BATCH_ROWS else BATCH)), rows // FEWEST_BATCHES))
    width, epochs = NARROW if rows < MANY_ROWS else WIDE
    effort = effort_for(inputs)
    plan = Plan(SOAP, recipe.rate, batch, round(effort * PILOT_STEPS), PILOT_STEPS, beta2=BETA2, anneal=True)
    plan = plan._replace(decay=recipe.decay, embedding_rate=recipe.embedding_rate)
    steps = min((min(epochs, MEDIAN_EPOCHS) if median else epochs) * rows / batch, MOST_STEPS)
    finishing = FINISHING
    if steps < FEWEST_STEPS:
        unexplained = pilot(Schedule(1, width, plan))
        steps = max(steps, effort * (FEWEST_NOISY_STEPS if unexplained > NOISY else FEWEST_STEPS))
        caution = float(np.interp(unexplained, CAUTIOUS, (0, 1)))
        plan = plan._replace(rate=plan.rate * CAUTIOUS_RATE**caution, decay=plan.decay * CAUTIOUS_DECAY**caution)
        plan = plan._replace(loss=HUBER, huber_delta=EXACT_DELTA) if unexplained < EXACT else plan
        finishing = FINISHING if caution < 1 else 0.0  # such networks stop early
    if median:
        plan = plan._replace(loss=HUBER, huber_delta=MEDIAN_DELTA)
        width = max(width, MEDIAN_WIDTH) if inputs >= MEDIAN_WIDTH else width
    usual = QUICK_NETWORKS if steps < QUICK_STEPS else NETWORKS
    networks = int(np.clip(round(FOLDS * FEWEST_HELD_OUT / rows), usual, FOLDS))
    plan = plan._replace(steps=int(recipe.length * steps))
    return Schedule(max(networks, recipe.networks), max(width, recipe.width), plan, finishing)
