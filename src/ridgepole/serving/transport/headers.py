"""What a request's Content-Type and Accept headers say, by RFC 9110, sections 8.3 and 12.5.1."""

import codecs
import email.message
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from urllib.request import parse_http_list

from ridgepole.serving.answering.messages import JSON, Refusal
from ridgepole.tables.words import quoted

MOST_RANGES = 100  # that are read from an Accept header
# Python has these codecs for other jobs. They are not character sets, and some are very slow.
_NO_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "undefined")


@lru_cache(64)  # a client sends the same header each time
def media_type_of(header: str) -> tuple[str, dict[str, str]]:
    """The type, in lower case, and its parameters."""
    parsed = email.message.Message()
    parsed["Content-Type"] = header
    (media_type, _), *parameters = parsed.get_params() or [("", "")]
    return media_type.lower(), {name.lower(): str(value) for name, value in parameters}


@lru_cache(64)
def check_charset(charset: str) -> None:
    with suppress(LookupError, ValueError):
        if codecs.lookup(charset).name not in _NO_CHARSETS:
            "a".encode(charset)  # fails for a codec of bytes, such as zlib
            return
    raise Refusal(f"The charset {quoted(charset)} is not known. Send the body in UTF-8.", 415)


def preferred(accept: str, files: Sequence[str]) -> str:
    """The type to answer in: JSON, or one of `files`.

    The highest quality wins. Among equals, a file that is named comes first, and then JSON.
    JSON is also for a client that accepts none of them.
    """
    qualities = _qualities(accept)

    def quality(offer: str) -> float:
        most_specific_first = (offer, offer.partition("/")[0] + "/*", "*/*")
        return next((qualities[own] for own in most_specific_first if own in qualities), 0.0)

    named = [offer for offer in files if offer in qualities]
    best = max([*named, JSON, *files], key=quality)
    return best if quality(best) else JSON


def _qualities(accept: str) -> dict[str, float]:
    """Each media range's q. A range whose q is not a number from 0 to 1 is passed over."""
    qualities = {}
    for item in parse_http_list(accept)[:MOST_RANGES]:
        media_range, parameters = media_type_of(item)
        with suppress(ValueError):
            if 0 <= (quality := float(parameters.get("q", "1"))) <= 1:
                qualities[media_range] = quality
    return qualities
