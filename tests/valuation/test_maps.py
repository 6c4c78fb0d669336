import numpy as np
import polars as pl
import pytest

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.features.columns.coordinates import Coordinates
from ridgepole.features.columns.roles import Roles
from ridgepole.valuation.evidence.maps import map_of

ROLES = Roles(coordinates=Coordinates(("lat", "lon"), "degrees"))


def town(rows, seed=0, east=10.0, high=1.0):
    """About 22 km square, at 60° north. Values are `high` in its north-east quarter."""
    random = np.random.default_rng(seed)
    lat, lon = random.uniform(-0.1, 0.1, rows), random.uniform(-0.2, 0.2, rows)
    price = random.lognormal(12, 0.5, rows)
    value = (
        price * np.exp(0.1 * random.standard_t(4, rows)) * np.where((lat > 0) & (lon > 0), high, 1)
    )
    return Scored(
        pl.DataFrame({"lat": 60 + lat, "lon": (east + lon + 180) % 360 - 180}),
        price,
        value,
        price,
        price,
        roles=ROLES,
    )


@pytest.mark.parametrize("east", [10.0, 180.0])
def test_a_pattern_shows_where_it_is_at_true_scale(east):
    found = map_of(town(3000, east=east, high=1.2), True)
    squares = found.squares - found.squares.mean(axis=0)
    assert np.ptp(squares, axis=0) == pytest.approx([22.2, 22.2], rel=0.05)
    assert (found.differences[(squares > 2).all(axis=1)] > 0.05).all()
    assert (found.differences[(squares < -2).any(axis=1)] <= 0).all()


@pytest.mark.parametrize("rows", [100, 3000])
def test_noise_stays_grey(rows):
    assert (
        np.mean([(map_of(town(rows, seed), True).differences != 0).mean() for seed in range(10)])
        < 0.02
    )


def test_strays_and_gaps_are_left_off_and_counted():
    rows = town(500)
    frame = rows.frame.with_columns(lat=rows.frame["lat"].scatter([0, 1, 2], [6.0, None, 999.0]))
    found = map_of(Scored(frame, rows.y, rows.predicted, rows.y, rows.y, ROLES), True)
    assert (found.rows, found.left_off) == (497, 3) and np.ptp(found.squares) < 25
    assert map_of(town(20), True) is None
