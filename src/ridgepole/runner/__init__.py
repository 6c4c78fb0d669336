"""The public verbs. They check arguments and call on the layers below; no numerics are here."""

from ridgepole.runner.checking import screen, validate
from ridgepole.runner.exploring import inspect, sweep
from ridgepole.runner.runner import Runner

__all__ = ["Runner", "inspect", "screen", "sweep", "validate"]
