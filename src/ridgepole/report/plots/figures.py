"""Results as whole Matplotlib figures."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ridgepole.analysis.clipping import Clipping
from ridgepole.analysis.experiments.curves import Scene
from ridgepole.analysis.experiments.sweeping import Sweep
from ridgepole.analysis.experiments.synthetic import Function
from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.models.details import MLPDetails
from ridgepole.report.plots import charts, maps
from ridgepole.report.plots.canvas import label, panels, styled
from ridgepole.report.text.layout import number
from ridgepole.valuation.evidence.evidence import Evidence
from ridgepole.valuation.evidence.maps import FEWEST_ROWS, map_of

MOST_BOXES = 60
MOST_BARS = 20
MOST_EFFECTS = 12
TITLES = {
    "fit": "The fitted curve",
    "loss": "Loss by epoch",
    "predicted": "Predicted against actual",
    "residuals": "Residuals",
    "ratios": "Ratios by value",
}


def kinds_for(evidence: Evidence) -> list[str]:
    """The one-panel figures that suit this model and these rows."""
    has_rows = evidence.scored is not None
    suits = {
        "fit": evidence.has_curve,
        "predicted": has_rows,
        "residuals": has_rows,
        "loss": evidence.history is not None,
    }
    return [kind for kind, suited in suits.items() if suited]


def draw(axes: Axes, kind: str, evidence: Evidence, truth: str | Function | None = None) -> None:
    """Draw one of the kinds in TITLES."""
    if kind == "fit":
        charts.scene(axes, evidence.scene(truth), "fitted")
    elif kind == "loss":
        _draw_loss(axes, evidence)
    else:
        getattr(charts, kind)(axes, evidence.points)


def _draw_loss(axes: Axes, evidence: Evidence) -> None:
    training = evidence.pipeline.training
    if evidence.history is None or not isinstance(training.details, MLPDetails):
        raise RidgepoleError(
            f"Only an mlp has a loss for each epoch, and this is {training.model.name}."
        )
    name = training.model.options().get("loss", "loss").upper()
    if training.settings.log_target:
        name += " of the logarithm"
    charts.loss(axes, evidence.history, name, training.details.best_epoch)


@styled()
def model_figure(kind: str, evidence: Evidence, truth: str | Function | None = None) -> Figure:
    """The figure of one of `formats.KINDS`."""
    with_own_layout = {"importance": _importance, "effects": _effects, "index": _index, "map": _map}
    if kind in with_own_layout:
        return with_own_layout[kind](evidence)
    if kind == "overview":
        kinds = kinds_for(evidence) or ["predicted"]
        figure, grid = panels(len(kinds), 3 if len(kinds) == 3 else 2, 4.2, 3.6)
    else:
        kinds = [kind]
        figure, grid = panels(1, 1, 5.6, 3.9)
    for panel_kind, axes in zip(kinds, grid, strict=True):
        draw(axes, panel_kind, evidence, truth)
        axes.set_title(_title(panel_kind, evidence))
    return figure


def _title(kind: str, evidence: Evidence) -> str:
    if kind in ("fit", "loss"):
        return TITLES[kind]
    rows = "rows" if evidence.origin == "table" else f"{evidence.origin} rows"
    return f"{TITLES[kind]}: {evidence.points.total:,} {rows}"


def _index(evidence: Evidence) -> Figure:
    figure, (axes,) = panels(1, 1, 6.4, 3.5)
    charts.index(axes, evidence.index)
    axes.set_title(f"Market index of {label(evidence.index.target)}, by {evidence.index.period}")
    return figure


def _map(evidence: Evidence) -> Figure:
    found = map_of(evidence.shown, evidence.relative)
    if found is None:
        raise RidgepoleError(
            f"A map needs {FEWEST_ROWS} rows at different places, in columns of coordinates.",
            Remedy(" Name those when training, with ", Option("coordinates", shown="COL,COL"), "."),
        )
    figure, (axes,) = panels(1, 1, 5.6, maps.height_for(found, 5.6))
    maps.draw(axes, found)
    axes.set_title(f"Where predictions run high or low: {found.rows:,} rows")
    return figure


def _importance(evidence: Evidence) -> Figure:
    moves = dict(list(evidence.importances.items())[:MOST_BARS])
    figure, (axes,) = panels(1, 1, 6.4, 0.8 + 0.24 * len(moves))
    charts.importance(axes, moves, evidence.pipeline.schema.target)
    count = len(evidence.importances)
    rest = f": the first {len(moves)} of {count:,}" if count > len(moves) else ""
    axes.set_title(f"Which columns matter{rest}")
    return figure


def _effects(evidence: Evidence) -> Figure:
    effects = evidence.effects(MOST_EFFECTS)
    if not effects:
        raise RidgepoleError(
            "No column changes this model's prediction on these rows, "
            "so there is no effect to plot."
        )
    figure, grid = panels(len(effects), 3, 3.1, 2.1)
    for found, axes in zip(effects, grid, strict=True):
        charts.effect(axes, found, charts.effect_limits(effects))
        axes.set_title(label(found.column, 30))
    figure.suptitle(
        f"Mean predicted {label(evidence.pipeline.schema.target, 20)}", x=0.01, ha="left"
    )
    return figure


@styled()
def box_figure(clippings: list[Clipping], columns: int) -> Figure:
    """Box plots of `clippings`, which are the first of a table's `columns` numeric columns."""
    if not clippings:
        raise RidgepoleError(
            "The table has no numeric column to plot.",
            Remedy(" Name one with ", Option("numeric", shown="COL"), "."),
        )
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
        raise RidgepoleError(
            "A panel of fitted curves needs one numeric feature.",
            Remedy(" ", Option("drop"), " the other columns."),
        )
    steps = [step for step in sweep.steps if not step.failure]
    figure, grid = panels(len(steps), 2 if len(steps) in (2, 4) else 3, 3.7, 2.6)
    for step, axes in zip(steps, grid, strict=True):
        charts.scene(axes, sweep.scene, step.label, keyed=False)
        axes.set_title(
            f"{sweep.over} {step.label}: validation RMSE {number(step.validation, 3)}", fontsize=9
        )
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
