"""Filling a template: one HTML file with no script, and nothing that it has to fetch."""

from dataclasses import dataclass
from html import escape
from typing import Any

from ridgepole.errors import printable
from ridgepole.files import PathLike, atomic_write
from ridgepole.report.text import layout
from ridgepole.tables.words import listed
from ridgepole.version import __version__


@dataclass(frozen=True, repr=False)
class Report:
    """A page. A notebook shows it inside a frame, so that neither's styles reach the other."""

    html: str

    def _repr_html_(self) -> str:
        style = "width:100%;height:760px;border:1px solid #dde2e8;background:white"
        attributes = f'title="ridgepole report" sandbox style="{style}"'
        return f'<iframe {attributes} srcdoc="{escape(self.html)}"></iframe>'

    def save(self, path: PathLike) -> None:
        with atomic_write(path) as stream:
            stream.write(self.html.encode(errors="replace"))

    def __repr__(self) -> str:
        return f"Report({len(self.html):,} characters of HTML)"


def filled(template: str, values: dict[str, Any]) -> Report:
    """Fill a file of `templates/`, which may include the others. Every value is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    def plain(value: Any) -> Any:  # a control character in a cell has no place in a page
        return printable(value) if type(value) is str else value

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=plain,
    )
    environment.filters |= {"number": layout.number, "cell": layout.cell, "short": layout.short}
    environment.filters |= {"listed": listed, "share": _share, "r2": layout.r_squared}
    return Report(environment.get_template(template).render(values, version=__version__))


def _share(value: float) -> str:
    """A share as a percentage that is never rounded up to all, or down to none."""
    if 0 < value < 0.0005:
        return "under 0.1%"
    if 0.9995 <= value < 1:
        return "over 99.9%"
    return f"{value:.1%}" if 0 < abs(value) < 0.1 or 0.99 < value < 1 else f"{value:.0%}"
