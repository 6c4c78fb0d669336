"""The members that have been fitted so far, and the blend that they make."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.models.base import Fit
from ridgepole.models.blend.members import FittedMember, Member
from ridgepole.models.blend.predictor import Blend, Limits, within
from ridgepole.models.blend.weights import weights_by_family
from ridgepole.models.details import BlendDetails, MemberResult
from ridgepole.settings import Assisted, Auto, Ridge

NEARLY_STRAIGHT = 0.2  # of the target's variance; a line that leaves less may well be the truth
FEWEST_TO_TELL = 50  # held-out rows; with fewer, a mix beats a true line too often by luck


@dataclass(frozen=True)
class ChosenBlend(Assisted):
    """The members and weights that one fit of `auto` chose, to be fitted again on other rows."""

    name: ClassVar[str] = Auto.name
    members: tuple[Member, ...]


@dataclass(frozen=True)
class Pool:
    members: tuple[FittedMember, ...]  # the first is the baseline, a line
    limits: Limits  # of any member's prediction

    def plus(self, *more: FittedMember) -> "Pool":
        return replace(self, members=(*self.members, *more))

    def only(self, kept: Array) -> "Pool":
        """The pool of the marked members."""
        return replace(self, members=tuple(self.members[at] for at in np.flatnonzero(kept)))

    @property
    def clusters(self) -> Array | None:
        """Those of the first kernel that has any."""
        found = (member.fit.clusters for member in self.members)
        return next((clusters for clusters in found if clusters is not None), None)

    def held_out(self) -> tuple[Batch | None, Array]:
        """The rows that every member held out, and (members, rows) predictions of them."""
        validated = [member.fit.validated() for member in self.members]
        batches = [batch for batch, _ in validated if batch is not None]
        shared = np.zeros(0, int)
        if len(batches) == len(validated):
            shared = reduce(np.intersect1d, [batch.position for batch in batches])
        if not len(shared):
            return None, np.zeros((len(self.members), 0))
        predictions = [
            predicted[batch.position.searchsorted(shared)]
            for batch, (_, predicted) in zip(batches, validated, strict=True)
        ]
        return batches[0].at(shared), np.array(predictions)

    @property
    def shared_rows(self) -> int:
        """How many rows every member held out."""
        return self.held_out()[1].shape[1]

    def _errors(self) -> tuple[Array, Array]:
        """The targets of those rows, and (members, rows) weighted errors."""
        rows, predicted = self.held_out()
        if rows is None:
            return np.zeros(0), predicted
        return rows.y, (within(predicted, self.limits) - rows.y) * np.sqrt(rows.relative_weight())

    def best_weights(self) -> Array:
        y, errors = self._errors()
        straight = len(y) < FEWEST_TO_TELL or np.mean(errors[0] ** 2) < NEARLY_STRAIGHT * y.var()
        excess = np.array([fitted.fit.excess for fitted in self.members])
        families = [fitted.member.model.name for fitted in self.members]
        return weights_by_family(errors, excess, families, bool(straight))

    def blended(self, weights: Array | None = None) -> Fit:
        """The blend at these weights, or else at the best."""
        weights = self.best_weights() if weights is None else weights
        used = self.only(weights > 0)
        used_weights = weights[weights > 0]
        chosen = tuple(
            replace(fitted.member, model=fitted.fit.chosen, weight=weight)
            for fitted, weight in zip(used.members, used_weights.tolist(), strict=True)
        )
        is_a_line = all(isinstance(member.model, Ridge) for member in chosen)
        limits = None if is_a_line else self.limits
        blend = Blend(tuple(fitted.fit.predictor for fitted in used.members), used_weights, limits)
        rows, predicted = used.held_out()  # a member that was dropped no longer limits the rows
        held_out = used_weights @ within(predicted, limits)
        return Fit(blend, self._details(weights), ChosenBlend(chosen), rows, held_out)

    def _details(self, weights: Array) -> BlendDetails:
        results = []
        _, errors = self._errors()
        for fitted, weight, own in zip(self.members, weights.tolist(), errors, strict=True):
            rmse = float(np.sqrt(np.mean(own**2))) if len(own) else None
            results.append(MemberResult(fitted.member.name, weight, rmse, fitted.fit.details.rows))
        used = [fitted.fit.details for fitted in self.only(weights > 0).members]
        return BlendDetails(
            tuple(results),
            rows=max(result.rows for result in results),
            rows_held=max(details.rows_held for details in used),
            centres=max(details.centres for details in used),
        )
