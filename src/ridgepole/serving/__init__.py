"""A model over HTTP: the API, and a page for asking what if.

The [serve] extra is imported only when it is needed.
"""

import os
from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ridgepole.errors import Option, RidgepoleError, UsageError, missing_extra
from ridgepole.serving.options import HOST, PORT, TOKEN, Access, in_a_url, is_loopback

if TYPE_CHECKING:
    from starlette.applications import Starlette

__all__ = ["create_app", "serve"]


def create_app(
    model: Any = None,
    *,
    comparables: Any = None,
    within: str | None = None,
    token: str | None = None,
    hosts: Iterable[str] = (),
    origins: Iterable[str] = (),
    public: bool = False,
    threads: int | None = None,
    **reading: Any,
) -> "Starlette":
    """The ASGI app, with its model loaded and warm.

    `model` is a Runner, or a model file, which is loaded again whenever it is replaced. Without a
    `token` only this machine is answered, unless the app is `public`: then whatever it is mounted
    in decides who may call. `hosts` are the names that it is reached by, and `origins` the sites
    whose pages may call it. `comparables`, `within` and `reading` are as in `Runner.explain`.

    `model`, `comparables`, `token`, `hosts` and `origins` default to RIDGEPOLE_MODEL and so on, in
    the environment.
    """
    _require("starlette")
    from ridgepole.serving.answering.service import Service
    from ridgepole.serving.answering.watching import Current
    from ridgepole.serving.app import build

    access = Access.of(token, hosts, origins, public)
    model = os.environ.get("RIDGEPOLE_MODEL") if model is None else model
    if model is None:
        raise UsageError(
            "There is no model to serve. Pass one, or set RIDGEPOLE_MODEL to its file."
        )
    if comparables is None:
        comparables = os.environ.get("RIDGEPOLE_COMPARABLES") or None
    prepare = partial(Service.of, comparables=comparables, within=within, **reading)
    return build(Current(model, threads, prepare), access)


def serve(
    model: Any,
    *,
    host: str = HOST,
    port: int = PORT,
    token: str | None = None,
    hosts: Iterable[str] = (),
    **how: Any,
) -> None:
    """Serve a Runner or a model file until Ctrl-C. Takes `create_app`'s keywords."""
    _require("starlette", "uvicorn")
    from ridgepole.serving.transport.listening import listen
    from ridgepole.serving.transport.running import run

    access = Access.of(token, hosts)
    hosts = access.hosts
    if is_loopback(host):
        hosts = (*hosts, in_a_url(host))
    elif not access.token:
        raise UsageError(
            Option("host", host, shown=host),
            f" lets other machines in, so it needs a token. Set {TOKEN} to a long secret, such as "
            'what this prints: python -c "import secrets; print(secrets.token_urlsafe())"',
        )
    with listen(host, port) as listener:
        run(create_app(model, token=token, hosts=hosts, **how), listener)


def _require(*packages: str) -> None:
    if not all(map(find_spec, packages)):
        raise RidgepoleError(missing_extra("serve", "Serving a model"))
