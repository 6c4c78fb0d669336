"""`ridgepole serve`."""

import signal
from typing import Any

import click

from ridgepole.cli import options
from ridgepole.serving.options import HOST, PORT

# SIGBREAK is Windows' own, for Ctrl-Break or a closed console.
_STOPS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGBREAK")]


@click.command()
@click.argument("model")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=PORT,
    show_default=True,
    help="0 takes any free one.",
)
@click.option(
    "--host",
    default=HOST,
    show_default=True,
    help="Any address but this machine's needs RIDGEPOLE_TOKEN to be set.",
)
@click.option(
    "--comparables",
    metavar="TABLE",
    help="Also check each explained prediction against these sales.",
)
@click.option(
    "--within",
    metavar="DISTANCE",
    help="No comparable beyond this, such as 1.5km, unless a request says.",
)
@click.option(
    "--allow-host",
    "hosts",
    metavar="NAME",
    multiple=True,
    help="A name that the server is reached by.",
)
@click.option(
    "--allow-origin",
    "origins",
    metavar="URL",
    multiple=True,
    help="A site whose pages may call it.",
)
@click.option("--threads", type=int, help="For a large request. [default: every core]")
@options.reading
def serve(model: str, port: int, host: str, **given: Any) -> None:
    """Serve a model over HTTP, with a page for asking what if.

    Replace the model's file, and the new one takes over. The reading options are for
    --comparables; --decimal and --date-format are also the defaults for requests.

    \b
    Examples:
      ridgepole serve homes.ridgepole
      ridgepole serve homes.ridgepole --comparables sales.csv --port 8080
      RIDGEPOLE_TOKEN=... ridgepole serve homes.ridgepole --host 0.0.0.0
    """
    from ridgepole import serving

    how = options.take(
        given, ("comparables", "within", "hosts", "origins", "threads", *options.READING)
    )
    # Being told to stop is how a server ends.
    before = {stop: signal.signal(stop, signal.default_int_handler) for stop in _STOPS}
    try:
        serving.serve(model, host=host, port=port, **how)
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
