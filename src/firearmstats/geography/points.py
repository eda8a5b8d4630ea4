"""The state that holds a point."""

from functools import cache
from typing import Any

import numpy as np
import polars as pl
import shapely

from firearmstats.core.arrays import Floats
from firearmstats.geography.bundled import bundled

_SHORE = 0.0002
"""Degrees, or about 20 metres: a pier or a beach counts for its state, but not a town across a border river."""


@cache
def _outlines() -> tuple[pl.Series, Any, Any]:
    table = pl.read_parquet(bundled("state_outlines.parquet"))
    parts, owners = shapely.get_parts(shapely.from_wkt(table["wkt"].to_numpy()), return_index=True)
    shapely.prepare(parts)
    return table["state"].gather(owners), parts, shapely.bounds(parts) + np.array([-1, -1, 1, 1]) * _SHORE


def states_at(longitude: Floats, latitude: Floats) -> pl.Series:
    """State names, null for a point that is missing or outside the 50 states and DC."""
    owner, pending = np.full(len(longitude), -1), np.flatnonzero(np.isfinite(longitude + latitude))
    if not len(pending):
        return pl.Series([None] * len(owner), dtype=pl.String)
    names, parts, boxes = _outlines()
    pending = pending[np.argsort(longitude[pending])]
    x, y = longitude[pending], latitude[pending]
    starts, stops = np.searchsorted(x, boxes[:, [0, 2]].T)
    for ashore in (True, False):
        for part in np.flatnonzero(stops > starts):
            span = slice(starts[part], stops[part])
            near = pending[span][(y[span] >= boxes[part, 1]) & (y[span] <= boxes[part, 3]) & (owner[pending[span]] < 0)]
            if len(near) and ashore:
                owner[near[shapely.intersects_xy(parts[part], longitude[near], latitude[near])]] = part
            elif len(near):
                owner[near[shapely.dwithin(parts[part], shapely.points(longitude[near], latitude[near]), _SHORE)]] = (
                    part
                )
    return names.gather(pl.Series(owner).replace(-1, None))


def inner_points(states: pl.Series) -> Floats:
    """A longitude and latitude well inside each state."""
    names, parts, _ = _outlines()
    by_size = np.argsort(shapely.area(parts))
    largest = dict(zip(names.gather(by_size), parts[by_size], strict=True))
    return np.asarray(shapely.get_coordinates(shapely.point_on_surface([largest[state] for state in states])))
