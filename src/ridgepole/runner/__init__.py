"""The public verbs. They check their arguments and call on the layers below, which do the sums.

`runner.py` lists what a model can do. Each of its methods calls a plain function in the file for
that kind of verb: `training`, `predicting`, `explaining`, `evaluating` or `describing`. The verbs
that keep no model are in `checking`, `exploring` and `studying`.
"""

from ridgepole.runner.checking import screen, validate
from ridgepole.runner.exploring import inspect, sweep
from ridgepole.runner.runner import Runner
from ridgepole.runner.studying import ratios

__all__ = ["Runner", "inspect", "ratios", "screen", "sweep", "validate"]
