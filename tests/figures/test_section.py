import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hhodmd_engine.data.geometry import Geometry
from hhodmd_engine.figures import FigureOptions
from hhodmd_engine.figures.raster import nearest_along
from hhodmd_engine.figures.section import section_of
from tests.figures.cases import X, Y, cloud, ring


def section(space, geometry=None, **options):
    return section_of(space, geometry or Geometry(), FigureOptions(**options))


def pixel_centres(shown):
    counts = shown.pixels.shape[::-1]
    along = [low + (high - low) * (np.arange(n) + 0.5) / n for (low, high), n in zip(shown.ranges, counts, strict=True)]
    return np.meshgrid(*along)


@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=30, unique=True))
def test_each_pixel_of_a_grid_shows_its_nearest_cell(positions):
    positions = np.array(positions, dtype=float)
    chosen, (low, high) = nearest_along(positions)
    centres = low + (high - low) * (np.arange(len(chosen)) + 0.5) / len(chosen)
    np.testing.assert_allclose(abs(positions[chosen] - centres), abs(positions - centres[:, None]).min(axis=1))


@given(st.lists(st.integers(1, 4), max_size=5), st.booleans())
def test_any_shape_gives_cells_that_are_its_own(space, transpose):
    shown = section(tuple(space), transpose=transpose)
    long = [length for length in space if length > 1]
    numbers = np.arange(np.prod(space, dtype=int)).reshape(space)
    np.testing.assert_array_equal(np.ravel(numbers[shown.index]), shown.cells)
    assert (shown.pixels is not None, shown.cut is not None) == (len(long) > 1, len(long) > 2)
    assert len(set(shown.cells)) == (numbers.size if len(long) < 3 else shown.pixels.size)


@pytest.mark.parametrize(
    ("labels", "horizontal"),
    [(("x [m]", "y [m]"), 0), (("y", "x"), 1), (("lon", "lat"), 0), (("lat", "lon"), 1), (("x", "radius"), 1)],
)
def test_names_decide_which_axis_runs_across(labels, horizontal):
    geometry = Geometry(axes=(X, Y), labels=labels)
    assert section((12, 8), geometry).labels[0] == labels[horizontal]
    assert section((12, 8), geometry, transpose=True).labels[0] == labels[1 - horizontal]
    assert section((12, 8), geometry).pixels.shape[1] == (12, 8)[horizontal]


def test_a_falling_axis_is_drawn_rising():
    shown = section((8, 12), Geometry(axes=(Y[::-1], X)))
    np.testing.assert_array_equal(shown.picture(Y[::-1][shown.index[0]])[:, 0], Y)


def test_scattered_points_keep_their_places_and_their_hole():
    points = ring()
    shown = section((len(points),), Geometry(points=points))
    x, y = pixel_centres(shown)
    drawn, radius = shown.picture(points[shown.cells, 0]), np.hypot(x, y)
    assert np.isnan(drawn[(radius < 0.35) | (radius > 1.15)]).all()
    assert abs(drawn - x)[(radius > 0.55) & (radius < 0.95)].max() < 0.03


def test_an_unstructured_volume_is_cut_by_a_plane():
    points = cloud()
    shown = section((len(points),), Geometry(points=points), slice_index=25)
    assert shown.labels == ("x", "y")
    assert abs(points[shown.cells, 2] - 0.2).max() < 0.15
    assert (shown.pixels >= 0).mean() > 0.97


def test_a_mesh_one_cell_thick_is_a_plane_and_points_in_a_row_are_a_line():
    flat = np.insert(ring(), 1, 0.05, axis=1)
    shown = section((len(flat),), Geometry(points=flat))
    assert (shown.labels, shown.cut, len(shown.cells)) == (("x", "z"), None, len(flat))
    line = section((3,), Geometry(points=np.array([[1, 0.3], [1, 0.1], [1, 0.2]])))
    assert (line.labels, line.cells.tolist()) == (("y",), [1, 2, 0])
