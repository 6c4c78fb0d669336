"""Where a server listens, whom it answers, and how much it takes.

This imports nothing heavy, so that `--help` can read it.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address

from ridgepole.errors import UsageError
from ridgepole.settings import require

HOST = "127.0.0.1"
PORT = 8000
TOKEN = "RIDGEPOLE_TOKEN"
ORIGINS = "RIDGEPOLE_ORIGINS"
LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")

MOST_BYTES = 100 << 20  # of a request
MOST_WAITING_BYTES = 4 << 30  # of all large requests together, in temporary files
SMALL_BYTES = 256 << 10  # parsed in about two milliseconds
MOST_ROWS = 500_000
MOST_EXPLAINED = 1000  # rows, each of which costs a thousand predictions
MOST_QUANTILES = 100
MOST_QUANTILE_CELLS = 2_000_000  # rows times quantiles
MOST_DEPTH = 32  # of JSON
MOST_SPELLINGS = 2000  # ways of writing a number or a date; each costs a call of the reader


@lru_cache(256)
def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def in_a_url(host: str) -> str:
    """A host as a URL writes it, with brackets around an IPv6 address."""
    return f"[{host}]" if ":" in host else host


@dataclass(frozen=True)
class Access:
    """Whom a server answers."""

    token: str = field(repr=False)  # empty for none
    hosts: tuple[str, ...]
    origins: tuple[str, ...]
    public: bool

    @staticmethod
    def of(
        token: str | None, hosts: Iterable[str], origins: Iterable[str] = (), public: bool = False
    ) -> "Access":
        """What is not given comes from the environment."""
        token = (token or os.environ.get(TOKEN, "")).strip()
        if not re.fullmatch(r"[ -~]*", token):
            raise UsageError(
                f"{TOKEN} travels in a header, so it may hold only ASCII letters, digits and signs."
            )
        hosts = _listed(hosts, "RIDGEPOLE_HOSTS")
        origins = _listed(origins, ORIGINS)
        for name in hosts:
            sound = re.fullmatch(r"\*|(\*\.)?[\w.-]+|\[[\da-f:.]+\]", name)
            require(
                "each allowed host",
                name,
                bool(sound),
                "a name with no port, such as values.example.com",
            )
        for site in origins:
            sound = re.fullmatch(r"https?://[^/*]+", site)
            require(
                "each allowed origin", site, bool(sound), "one site, such as https://example.com"
            )
        return Access(token, hosts, origins, public)

    @property
    def names(self) -> list[str]:
        """What a Host header may say."""
        if (self.token or self.public) and not self.hosts:
            return ["*"]  # a page that rebinds its own name to this machine still has no token
        return [*LOCAL_NAMES, *self.hosts]


def _listed(given: Iterable[str], variable: str) -> tuple[str, ...]:
    text = (given if isinstance(given, str) else ",".join(given)) or os.environ.get(variable, "")
    return tuple(item.lower().rstrip("/") for item in text.replace(",", " ").split())
