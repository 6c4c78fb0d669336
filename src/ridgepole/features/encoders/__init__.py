"""One file for each kind of feature that a column can give. `base.py` has their interface."""

from ridgepole.features.encoders.base import ColumnEncoder
from ridgepole.features.encoders.categories import Categories
from ridgepole.features.encoders.dates import Dates
from ridgepole.features.encoders.gaps import GapFlags
from ridgepole.features.encoders.mixed import CellForms, CellNumbers
from ridgepole.features.encoders.numbers import Numbers
from ridgepole.features.encoders.points import Points
from ridgepole.features.encoders.words import Words

# In the order of their features. Least squares needs the 0/1 flags to be the last of the numbers,
# and they begin with the last feature of `Points`.
ENCODERS: tuple[type[ColumnEncoder], ...] = (
    Numbers,
    Dates,
    CellNumbers,
    Points,
    GapFlags,
    Words,
    Categories,
    CellForms,
)
