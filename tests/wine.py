"""What Wine cannot do, though Windows can."""

import ctypes
import sys

import pytest

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
JOBLIB_PROCESSES = 1 if UNDER_WINE else 2  # under Wine its pool hangs on any task

starts_dask = pytest.mark.skipif(
    UNDER_WINE, reason="Dask waits for Windows' clock to repeat a time, which Wine's never does"
)
