"""Results as whole Matplotlib figures."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ridgepole.analysis.experiments.curves import Clipping, Scene
from ridgepole.analysis.experiments.sweeping import Sweep
from ridgepole.analysis.experiments.synthetic import Function
from ridgepole.errors import RidgepoleError
from ridgepole.models.details import MLPDetails
from ridgepole.report.plots import charts, maps
from ridgepole.report.plots.canvas import label, panels, styled
from ridgepole.report.text.layout import number
from ridgepole.valuation.evidence.evidence import Evidence
from ridgepole.valuation.evidence.maps import FEWEST_ROWS, map_of

MOST_BOXES, MOST_BARS, MOST_EFFECTS = 60, 20, 12
TITLES = {
    "fit": "The fitted curve",
    "loss": "Loss by epoch",
    "predicted": "Predicted against actual",
    "residuals": "Residuals",
    "ratios": "Ratios by value",
}


def kinds_for(evidence: Evidence) -> list[str]:
    """The one-panel figures that suit this model and these rows."""
    rows = evidence.scored is not None
    suits = {"fit": evidence.has_curve, "predicted": rows, "residuals": rows}
    return [kind for kind, suited in (suits | {"loss": evidence.history is not None}).items() if suited]


def draw(axes: Axes, kind: str, evidence: Evidence, truth: str | Function | None = None) -> None:
    training = evidence.pipeline.training
    if kind == "fit":
        charts.scene(axes, evidence.scene(truth), "fitted")
    elif kind != "loss":
        getattr(charts, kind)(axes, evidence.points)
    elif evidence.history is not None and isinstance(training.details, MLPDetails):
        name = training.model.options().get("loss", "loss").upper()
        name += " of the logarithm" if training.settings.log_target else ""
        charts.loss(axes, evidence.history, name, training.details.best_epoch)
    else:
        raise RidgepoleError(f"Only an mlp has a loss for each epoch, and this is {training.model.name}.")


@styled()
def model_figure(kind: str, evidence: Evidence, truth: str | Function | None = None) -> Figure:
    if whole := {"importance": _importance, "effects": _effects, "index": _index, "map": _map}.get(kind):
        return whole(evidence)
    if kind == "overview":
        kinds = kinds_for(evidence) or ["predicted"]
        figure, grid = panels(len(kinds), 3 if len(kinds) == 3 else 2, 4.2, 3.6)
    else:
        kinds, (figure, grid) = [kind], panels(1, 1, 5.6, 3.9)
    for one, axes in zip(kinds, grid, strict=True):
        draw(axes, one, evidence, truth)
        rows = "" if one in ("fit", "loss") else f": {evidence.points.total:,} {evidence.origin} rows"
        axes.set_title(TITLES[one] + rows.replace(" table rows", " rows"))
    return figure


def _index(evidence: Evidence) -> Figure:
    figure, (axes,) = panels(1, 1, 6.4, 3.5)
    charts.index(axes, evidence.index)
    axes.set_title(f"Market index of {label(evidence.index.target)}, by {evidence.index.period}")
    return figure


def _map(evidence: Evidence) -> Figure:
    if (found := map_of(evidence.shown, evidence.relative)) is None:
        raise RidgepoleError(
            f"A map needs {FEWEST_ROWS} rows at different places, in columns with names such as latitude and longitude."
        )
    figure, (axes,) = panels(1, 1, 5.6, maps.height_for(found, 5.6))
    maps.draw(axes, found)
    axes.set_title(f"Where predictions run high or low: {found.rows:,} rows")
    return figure


def _importance(evidence: Evidence) -> Figure:
    moves = dict(list(evidence.importances.items())[:MOST_BARS])
    figure, (axes,) = panels(1, 1, 6.4, 0.8 + 0.24 * len(moves))
    charts.importance(axes, moves, evidence.pipeline.schema.target)
    rest = (
        f": the first {len(moves)} of {len(evidence.importances):,}" if len(evidence.importances) > len(moves) else ""
    )
    axes.set_title(f"Which columns matter{rest}")
    return figure


def _effects(evidence: Evidence) -> Figure:
    if not (effects := evidence.effects(MOST_EFFECTS)):
        raise RidgepoleError("No column changes this model's prediction on these rows, so there is no effect to plot.")
    figure, grid = panels(len(effects), 3, 3.1, 2.1)
    for found, axes in zip(effects, grid, strict=True):
        charts.effect(axes, found, charts.effect_limits(effects))
        axes.set_title(label(found.column, 30))
    figure.suptitle(f"Mean predicted {label(evidence.pipeline.schema.target, 20)}", x=0.01, ha="left")
    return figure


@styled()
def box_figure(clippings: list[Clipping], columns: int) -> Figure:
    """`clippings` are the first of `columns` numeric columns."""
    if not clippings:
        raise RidgepoleError("The table has no numeric column to plot. Name one with --numeric COL.")
    figure, grid = panels(len(clippings), 3 if len(clippings) <= 18 else 4, 3.1, 1.2)
    for found, axes in zip(clippings, grid, strict=True):
        charts.boxes(axes, found)
        clipped = f"  ({found.share:.1%} clipped)" if found.share else ""
        axes.set_title(label(found.column, 18) + clipped, fontsize=9)
    if columns > MOST_BOXES:
        figure.suptitle(f"The first {MOST_BOXES} of {columns:,} numeric columns", x=0.01, ha="left")
    return figure


@styled()
def scene_figure(scene: Scene) -> Figure:
    figure, (axes,) = panels(1, 1, 5.6, 3.5)
    charts.scene(axes, scene, None)
    return figure


@styled()
def sweep_figure(sweep: Sweep) -> Figure:
    figure, (axes,) = panels(1, 1, 6.4, 3.6)
    charts.sweep(axes, sweep)
    axes.set_title(f"{sweep.model}: the best {sweep.setting} is {sweep.best_step.label}")
    return figure


@styled()
def fits_figure(sweep: Sweep) -> Figure:
    if sweep.scene is None:
        raise RidgepoleError("A panel of fitted curves needs one numeric feature. --drop the other columns.")
    steps = [step for step in sweep.steps if not step.failure]
    figure, grid = panels(len(steps), 2 if len(steps) in (2, 4) else 3, 3.7, 2.6)
    for step, axes in zip(steps, grid, strict=True):
        charts.scene(axes, sweep.scene, step.label, keyed=False)
        axes.set_title(f"{sweep.over} {step.label}: validation RMSE {number(step.validation, 3)}", fontsize=9)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
