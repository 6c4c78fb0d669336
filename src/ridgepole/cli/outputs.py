"""What `train` and `evaluate` can give besides errors: a page, figures and a ratio study."""

from dataclasses import dataclass
from typing import Any

import click

from ridgepole.cli import options
from ridgepole.cli.terminal import notice, notice_written, show_json
from ridgepole.errors import Option, Part, Remedy, RidgepoleError, UsageError, suggestion
from ridgepole.report.formats import KINDS, check_title, figure_format
from ridgepole.standard import ACCEPTED_COD, PROPERTY_CLASS, PROPERTY_KINDS, TRIM_RANGES

STUDY = ("by", "trim", "property_class")


def _plots(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> list[tuple[str, str]]:
    return [_kind_and_path(text) for text in texts]


def _kind_and_path(text: str) -> tuple[str, str]:
    """The parts of "KIND=FILE". A file alone gets the first kind of figure."""
    kind, equals, path = text.partition("=")
    if not (equals and kind.isalpha()):
        kind = KINDS[0]
        path = text
    if kind not in KINDS:
        raise UsageError(
            Option("plot"),
            f' has no figure "{kind}".{suggestion(kind, KINDS)} There are: {", ".join(KINDS)}. '
            f"For a file of that name, write ./{text}.",
        )
    figure_format(path)
    return kind, path


truth = click.option(
    "--truth",
    type=click.Choice(["line", "sine"]),
    help="The function that `generate` made the table from.",
)
title = click.option("--title", metavar="TEXT", help="The report's heading.")
study = options.group(
    click.option(
        "--by",
        metavar="COL",
        help="Give the ratio study for each value, or band, of this column too.",
    ),
    click.option(
        "--trim",
        is_flag=True,
        help=f"Leave out ratios over {TRIM_RANGES} interquartile ranges beyond a quartile.",
    ),
    click.option(
        "--property-class",
        type=click.Choice(list(ACCEPTED_COD)),
        metavar="CLASS",
        help="Sets the accepted COD: "
        f"{', '.join(PROPERTY_KINDS)}, or one with its market, such as residential-rural. "
        f"[default: {PROPERTY_CLASS}]",
    ),
)
asked = options.group(
    click.option(
        "--report", metavar="PAGE.html", help="Write a page with the results, figures and reasons."
    ),
    title,
    click.option(
        "--ratio-study",
        is_flag=True,
        help="Add the IAAO figures: median ratio, COD, PRD, PRB and VEI.",
    ),
    study,
    click.option(
        "--plot",
        metavar="[KIND=]FILE",
        multiple=True,
        callback=_plots,
        help=f"Draw a figure as PNG, SVG or PDF; repeat it for several. Kinds: {', '.join(KINDS)}. "
        f"[default: {KINDS[0]}]",
    ),
    truth,
)


@dataclass(frozen=True)
class Wanted:
    """The outputs that the options in `asked` ask for."""

    report: str | None
    plots: list[tuple[str, str]]  # each figure's kind and file
    truth: str | None
    study: dict[str, Any]  # keywords for `Runner.evidence`; empty for no ratio study
    title: str | None = None

    @staticmethod
    def of(given: dict[str, Any]) -> "Wanted":
        if given["truth"] and not any(kind in ("overview", "fit") for kind, _ in given["plot"]):
            raise UsageError(
                Option("truth"),
                " adds the true curve to a figure",
                Remedy(", so it goes with ", Option("plot", shown="fit=FILE")),
                ".",
            )
        check_title(given["title"], given["report"] is not None)
        study = {name: given[name] for name in ("ratio_study", *STUDY) if given[name]}
        if study:  # any of its options asks for one
            study["ratio_study"] = True
        return Wanted(given["report"], given["plot"], given["truth"], study, given["title"])

    @property
    def paths(self) -> list[str | None]:
        return [self.report, *(path for _, path in self.plots)]

    def write(self, evidence: Any) -> None:
        """Write the page and the figures. One that cannot be drawn does not stop the others."""
        if self.report is not None:
            from ridgepole.report.pages.model import render

            render(evidence, self.title).save(self.report)
            notice_written(self.report)
        failures: list[Part] = []
        for kind, path in self.plots:
            from ridgepole.report.plots.figures import model_figure

            try:
                write_figure(model_figure(kind, evidence, self.truth), path)
            except RidgepoleError as error:
                failures += ["\n" if failures else "", f"{path} was not written. ", error.message]
        if failures:
            raise RidgepoleError(*failures)


def write_figure(figure: Any, path: str) -> None:
    from ridgepole.report.plots.canvas import save

    save(figure, path)
    notice_written(path)


def show(result: str | dict[str, Any], study: Any) -> None:
    """Print a command's text or JSON, with the ratio study if there is one."""
    from ridgepole.report.text.ratios import ratio_text

    if isinstance(result, str):
        click.echo(f"{result}\n\n{ratio_text(study)}" if study else result)
    elif study:
        show_json(result | {"ratio_study": study.to_dict()})
        notice(*study.notes)
    else:
        show_json(result)
