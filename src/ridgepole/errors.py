"""The errors that a user can cause."""

from collections.abc import Iterable
from difflib import get_close_matches


class RidgepoleError(ValueError):
    """A problem with the data, a file or a setting. The message names the place and the way out."""


class UsageError(RidgepoleError):
    """A setting that is wrong whatever the data holds. The command line exits with 2."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a leading space; empty when none is near."""
    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word.casefold(), folded, n=1)
    return f' Did you mean "{folded[near[0]]}"?' if near else ""


def missing_extra(extra: str, purpose: str) -> str:
    return (
        f"{purpose} needs the [{extra}] extra. "
        f'In your copy of ridgepole, run: pip install ".[{extra}]" (it installs ridgepole[{extra}])'
    )


def printable(text: str, keep: str = "\n") -> str:
    """With a space for each control character not in `keep`, so that a table's text cannot move a cursor."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c in keep else " " for c in text)
