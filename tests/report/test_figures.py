import matplotlib
import numpy as np
import pytest
from homes import homes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cbook import boxplot_stats
from samples import sales

import ridgepole as rp
from ridgepole.analysis.clipping import clippings


def line(figure, name):
    return next(line for line in figure.axes[0].lines if line.get_label() == name).get_xydata().T


def test_the_curve_is_the_tested_models():
    points = rp.generate("line", 30)
    runner = rp.Runner(rp.Linear()).train(points, "y")
    figure = rp.figures.fit(runner, truth="line")
    assert sorted(line(figure, "test")[0]) == sorted(runner.test_rows["x"])
    x, y = line(figure, "fitted")
    np.testing.assert_allclose(
        y, np.polyval(np.polyfit(*line(figure, "training"), 1), x), atol=1e-9
    )
    np.testing.assert_allclose(line(figure, "true curve")[1], 1.2 * x + 0.5)


def test_the_loss_figure_is_the_history():
    runner = rp.Runner(rp.MLP(hidden=4, epochs=25), refit=False).train(homes(), "price")
    for side in ("training", "validation"):
        np.testing.assert_allclose(line(rp.figures.loss(runner), side)[1], runner.history[side])


def test_boxes_match_matplotlibs_and_spare_the_target_and_flags():
    table = rp.read_table("boston")
    found = {box.column: box for box in clippings(table, table.columns, "MEDV")}
    for name, box in found.items():
        (stats,) = boxplot_stats(table[name].to_numpy())
        expected = [stats[key] for key in ("q1", "med", "q3", "whislo", "whishi")]
        assert [*box.before.quartiles, *box.before.whiskers] == pytest.approx(expected)
        assert set(box.before.beyond) == set(stats["fliers"])
        assert box.share == (0 if name in ("MEDV", "CHAS") else len(stats["fliers"]) / 506)
    assert not len(found["CRIM"].after.beyond)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("ending", "mark"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", "价格 $x^{$".encode())]
)
def test_files_and_no_global_change(ending, mark, tmp_path):
    before = matplotlib.rcParams.copy()
    runner = rp.Runner(rp.Linear()).train(homes().rename({"price": "价格 $x^{$"}), "价格 $x^{$")
    figure = rp.figures.residuals(runner)
    rp.figures.save(figure, tmp_path / f"f.{ending}")
    assert mark in (tmp_path / f"f.{ending}").read_bytes()
    assert matplotlib.rcParams.copy() == before and figure.canvas.manager is None


def test_no_legend_is_over_a_panel_or_off_its_figure():
    runner = rp.Runner(rp.Linear()).train(sales(), "price")
    points = rp.generate("sine", 40)
    figures = [draw(runner) for draw in (rp.figures.overview, rp.figures.ratios, rp.figures.index)]
    figures += [
        rp.figures.points(points, points, truth="sine"),
        rp.figures.sweep(rp.sweep(points, "y", over="degree", truth="sine")),
    ]
    for figure in figures:
        FigureCanvasAgg(figure).draw()
        for axes in figure.axes:
            box = axes.get_legend().get_window_extent()
            assert not any(box.overlaps(other.bbox) for other in figure.axes)
            assert not (axes.get_xlabel() and box.overlaps(axes.xaxis.label.get_window_extent()))
            assert box.x0 >= 0 and box.y0 >= 0 and box.x1 <= figure.bbox.x1


@pytest.mark.parametrize(("target", "scale"), [("price", "log"), ("y", "linear")])
def test_prices_have_logarithmic_axes(target, scale):
    runner = rp.Runner(rp.Linear()).train(homes().rename({"price": target}), target)
    for draw in (rp.figures.predicted, rp.figures.residuals, rp.figures.ratios):
        (axes,) = draw(runner).axes
        assert axes.get_xscale() == axes.get_yscale() == scale


def test_figures_that_do_not_apply_say_why(tmp_path):
    runner = rp.Runner(rp.Ridge()).train(homes(), "price")
    runner.save(tmp_path / "model")
    for draw, says in (
        (lambda: rp.figures.loss(runner), "Only an mlp"),
        (lambda: rp.figures.index(runner), "no date of sale"),
        (lambda: rp.figures.map(runner), "columns of coordinates"),
        (lambda: rp.figures.fit(runner), "one numeric feature"),
        (lambda: rp.figures.points(homes()), "two numeric columns"),
        (lambda: rp.figures.predicted(rp.Runner.load(tmp_path / "model")), "Pass a table"),
        (
            lambda: rp.figures.save(rp.figures.importance(runner), tmp_path / "f.jpg"),
            "png, .svg or .pdf",
        ),
    ):
        with pytest.raises(rp.RidgepoleError, match=says):
            draw()
