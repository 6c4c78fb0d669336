"""The errors that a user can cause, and messages that name an option without spelling it.

One option is `--date-format` in a shell, `date_format=` in Python and a list of choices on a page.
So a message is made of parts, and each face of the program words them for its own users:

    raise RidgepoleError(
        f"{place} may have a decimal mark or a thousands mark.",
        Remedy(" Pass ", Option("decimal", choices=(".", ",")), " to say which."),
    )

A part that is plain text is never searched or rewritten, so it can safely quote the user's table.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from difflib import get_close_matches
from typing import Any, Self


@dataclass(frozen=True)
class Option:
    """An option that a message names, by its Python keyword.

    `value` is what to set it to, and `choices` are values to choose between. `shown` is what
    follows the flag on the command line instead of those, such as the placeholder "COL".
    """

    name: str
    value: Any = None
    _: KW_ONLY
    choices: Sequence[Any] = ()
    shown: str | None = None

    @property
    def values(self) -> Sequence[Any]:
        return self.choices if self.value is None else [self.value]


class Remedy:
    """The part of a message that says which options would settle the problem.

    A face that lacks one of them leaves the whole part out. So it begins with its own space or
    comma, and the message must read well without it.
    """

    def __init__(self, *parts: "Part") -> None:
        self.parts = _flattened(parts)

    @property
    def options(self) -> list[Option]:
        return [part for part in self.parts if isinstance(part, Option)]


class Message(str):
    """Text that names options, for an error, a note or a warning.

    As a string it has the command line's wording. An f-string or `+` keeps only that string, so
    to extend a message, make it a part of another.
    """

    parts: tuple["Part", ...]

    def __new__(cls, *parts: "Part") -> Self:
        parts = _flattened(parts)
        message = super().__new__(cls, COMMAND_LINE.word(*parts))
        message.parts = parts
        return message


Part = str | Option | Remedy


def _flattened(parts: Iterable[Part]) -> tuple[Part, ...]:
    """The parts, with each Message among them replaced by its own."""
    found: list[Part] = []
    for part in parts:
        found.extend(part.parts if isinstance(part, Message) else [part])
    return tuple(found)


@dataclass(frozen=True)
class Face:
    """One way in to the program: how it spells an option, and which options it has."""

    spell: Callable[[Option], str]
    offers: Callable[[str], bool] = lambda name: True

    def word(self, *parts: Part) -> str:
        """The message as this face's users should read it."""
        shown = (part for part in self._kept(parts) if not isinstance(part, Remedy))
        return "".join(self.spell(part) if isinstance(part, Option) else part for part in shown)

    def remedies(self, *parts: Part) -> list[Option]:
        """The options that would settle the problem, of those that this face has."""
        kept = (part for part in self._kept(parts) if isinstance(part, Remedy))
        return [option for remedy in kept for option in remedy.options]

    def _kept(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Each part that this face can use, in order. A Remedy is followed by its own parts."""
        for part in _flattened(parts):
            if not isinstance(part, Remedy):
                yield part
            elif all(self.offers(option.name) for option in part.options):
                yield part
                yield from self._kept(part.parts)


def as_flag(option: Option) -> str:
    flag = "--" + option.name.replace("_", "-")
    if option.shown is not None:
        return f"{flag} {option.shown}".rstrip()
    return " or ".join(_flag_set_to(flag, value) for value in option.values) or flag


def _flag_set_to(flag: str, value: Any) -> str:
    if isinstance(value, bool):
        return flag if value else flag.replace("--", "--no-")
    text = f"{value:g}" if isinstance(value, float) else str(value)
    needs_no_quotes = re.fullmatch(r"[\w%][\w%/.:-]*", text)
    return f"{flag} {text}" if needs_no_quotes else f'{flag} "{text}"'


def as_keyword(option: Option, literal: Callable[[Any], str] = repr) -> str:
    settings = (f"{option.name}={literal(value)}" for value in option.values)
    return " or ".join(settings) or f"{option.name}="


COMMAND_LINE = Face(as_flag)
PYTHON = Face(as_keyword)


class RidgepoleError(ValueError):
    """A problem with the data, a file or a setting. Its message names the place and the way out.

    `str(error)` names options as Python's keywords. Other faces word `error.message` themselves.
    """

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)

    def __str__(self) -> str:
        return PYTHON.word(self.message)

    @property
    def remedies(self) -> list[Option]:
        """The options that would settle the problem."""
        return PYTHON.remedies(self.message)


class UsageError(RidgepoleError):
    """A setting that is wrong whatever the data holds. The command line exits with 2."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a leading space; empty when none is near."""
    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word.casefold(), folded, n=1)
    return f' Did you mean "{folded[near[0]]}"?' if near else ""


def missing_extra(extra: str, purpose: Part) -> Message:
    return Message(
        purpose,
        f" needs the [{extra}] extra. In your copy of ridgepole, "
        f'run: pip install ".[{extra}]" (it installs ridgepole[{extra}])',
    )


def printable(text: str, keep: str = "\n") -> str:
    """The text with a space for each control character that is not in `keep`.

    Then a table's text cannot move the cursor of the terminal that shows it.
    """
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() or letter in keep else " " for letter in text)
