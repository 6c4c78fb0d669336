"""How many networks `deep` trains, how wide and for how long, given the table.

The constants were tuned together on the benchmarks' tables, for the least error in a fixed time.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ridgepole.features.batch import FOLDS
from ridgepole.models.network.losses import HUBER
from ridgepole.models.network.optimisers import MOMENTUM, SOAP
from ridgepole.models.network.training import Plan
from ridgepole.models.recipes import DeepRecipe, effort_for

# A width and its epochs. With its constant unit, a layer of either width fills whole vectors.
NARROW = (31, 27)
WIDE = (63, 9)
MANY_ROWS = 250_000  # up to here, narrow networks do better in the same time

BATCH = 256
FEWEST_BATCHES = 4  # in an epoch; larger ones only cost more

FEWEST_STEPS = 1000
MOST_STEPS = 30_000
FINISHING = 0.2  # of the steps; a tenth more rows is worth a few percent on a small, sharp table

NETWORKS = 6
FEWEST_HELD_OUT = 150  # rows, for ranges; a small table validates on more folds to reach that

# A pilot fit measures the noise: the share of the target's variance that one network leaves.
PILOT_STEPS = 240
NOISY = 0.1
EXACT = 0.01
# Between these noises, the rate and the weight decay move to these multiples, to fit less of it.
CAUTIOUS = (0.05, 0.3)
CAUTIOUS_RATE = 0.3
CAUTIOUS_DECAY = 15

# When the median is to be predicted, as it is of prices.
MEDIAN_EPOCHS = 18  # prices are noisy, and more epochs only fit that
MEDIAN_WIDTH = 47  # for at least as many inputs, as long texts give; the fewer epochs pay for it

NEARLY_ABSOLUTE = 0.01  # Huber's delta, in standard deviations, where absolute errors are wanted


class Schedule(NamedTuple):
    """The size of an ensemble, and how each of its networks trains."""

    networks: int
    width: int
    plan: Plan
    finishing: float = 0.0  # the share of the steps that come last, on every row


def schedule(
    recipe: DeepRecipe, rows: int, inputs: int, median: bool, pilot: Callable[[Schedule], float]
) -> Schedule:
    """Plan the networks for a table of this many `rows` and `inputs`.

    `pilot` trains one network and returns its mean squared error on held-out rows, for a target of
    unit variance. It is called only if the table is small.
    """
    width, epochs = NARROW if rows < MANY_ROWS else WIDE
    batch = _batch_size(recipe, rows, epochs)
    if median:
        epochs = min(epochs, MEDIAN_EPOCHS)
    effort = effort_for(inputs)
    plan = Plan(
        SOAP,
        recipe.rate,
        batch=batch,
        steps=round(effort * PILOT_STEPS),
        round=PILOT_STEPS,
        huber_delta=NEARLY_ABSOLUTE,
        beta2=MOMENTUM,  # runs are short, so every average forgets as quickly
        anneal=True,
        decay=recipe.decay,
        embedding_rate=recipe.embedding_rate,
    )
    steps = min(epochs * rows / batch, MOST_STEPS)
    finishing = FINISHING

    if steps < FEWEST_STEPS:  # so few rows get many more epochs, and could be overfitted
        noise = pilot(Schedule(1, width, plan))
        if noise > NOISY:  # only a sharp target repays many epochs
            effort /= 2
        steps = max(steps, effort * FEWEST_STEPS)
        plan = _for_noise(plan, noise)
        if noise >= CAUTIOUS[1]:  # such networks stop early, and never use their last weights
            finishing = 0.0

    if median:
        plan = plan._replace(loss=HUBER)
        if inputs >= MEDIAN_WIDTH:
            width = max(width, MEDIAN_WIDTH)

    return Schedule(
        networks=max(_network_count(rows), recipe.networks),
        width=max(width, recipe.width),
        plan=plan._replace(steps=int(recipe.length * steps)),
        finishing=finishing,
    )


def _batch_size(recipe: DeepRecipe, rows: int, epochs: int) -> int:
    """Halve the batch where steps would be few, since more of them then beat steadier ones."""
    usual = BATCH if epochs * rows / BATCH >= FEWEST_STEPS else BATCH // 2
    return max(1, min(int(recipe.batch * usual), rows // FEWEST_BATCHES))


def _for_noise(plan: Plan, noise: float) -> Plan:
    """Make training more cautious for a noisy target, and more exacting for a nearly exact one."""
    if noise < EXACT:
        # The mean is then the median, and absolute errors keep their pull on nearly right rows.
        return plan._replace(loss=HUBER)
    caution = float(np.interp(noise, CAUTIOUS, (0, 1)))
    rate = plan.rate * CAUTIOUS_RATE**caution
    return plan._replace(rate=rate, decay=plan.decay * CAUTIOUS_DECAY**caution)


def _network_count(rows: int) -> int:
    folds_needed = round(FOLDS * FEWEST_HELD_OUT / rows)
    return min(max(NETWORKS, folds_needed), FOLDS)
