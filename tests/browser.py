"""Headless Chromium, for the tests of the report and for its picture."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)


def browse(page: Path, *options: str) -> str:
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [
            CHROMIUM,
            *FLAGS.split(),
            f"--user-data-dir={profile}",
            *["--no-sandbox"] * as_root,
        ]
        done = subprocess.run(
            [*command, *options, page.as_uri()], capture_output=True, timeout=120, check=True
        )
    return done.stdout.decode()
