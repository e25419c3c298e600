"""The equal-area spline, and carbon stock."""

from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.soilmaps.depths.carbon_stock import StockInput, compute_carbon_stock, find_missing_inputs
from ml.soilmaps.depths.splines import DepthLayer, fit_spline

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def build_layers(*rows):
    return [DepthLayer(*row) for row in rows]


@st.composite
def generate_layers(draw, min_value=0, max_value=100, max_gap_cm=30):
    row = st.tuples(st.integers(0, max_gap_cm), st.floats(0.5, 80), st.floats(min_value, max_value))
    rows = draw(st.lists(row, min_size=1, max_size=8))
    depths_cm = list(accumulate(length_cm for gap_cm, thickness_cm, _ in rows for length_cm in (gap_cm, thickness_cm)))
    return build_layers(*zip(depths_cm[::2], depths_cm[1::2], (value for *_, value in rows), strict=True))


@seeded
@given(generate_layers())
def test_mean_of_each_layer_is_preserved(layers):
    spline = fit_spline(layers, upper_bound=100)

    for layer in layers:
        assert spline.compute_mean(layer.top_cm, layer.bottom_cm) == pytest.approx(layer.value, abs=1e-8)


@seeded
@given(generate_layers(min_value=30, max_value=60, max_gap_cm=0), st.sampled_from([0, 0.1, 10]))
def test_depth_weighted_mean_is_preserved(layers, smoothing):
    thicknesses_cm = [layer.bottom_cm - layer.top_cm for layer in layers]
    expected = np.average([layer.value for layer in layers], weights=thicknesses_cm)

    assert fit_spline(layers, smoothing).compute_mean(0, layers[-1].bottom_cm) == pytest.approx(expected)


@seeded
@given(generate_layers())
def test_spline_stays_within_the_bounds(layers):
    spline = fit_spline(layers, upper_bound=100)

    values = [spline.evaluate(depth_cm) for depth_cm in np.linspace(layers[0].top_cm, layers[-1].bottom_cm, 100)]

    assert min(values) > -1e-8
    assert max(values) < 100 + 1e-8


def test_spline_agrees_with_the_example_in_the_readme_of_mpspline2():
    """mpspline2 averages the values at the top of each centimetre, and reports 60-70 cm as 60-100 cm."""
    layers = build_layers((0, 10, 6), (20, 30, 4), (40, 50, 3), (60, 70, 10))
    published = {(0, 5): 6.105160, (5, 15): 5.618341, (15, 30): 4.316876, (30, 60): 4.192058, (60, 70): 9.732400}
    spline = fit_spline(layers, smoothing=0.1)

    for interval, expected in published.items():
        assert np.mean([spline.evaluate(depth_cm) for depth_cm in range(*interval)]) == pytest.approx(
            expected, abs=1e-6
        )
        assert fit_spline(layers).compute_mean(*interval) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("interval", [(0, 10), (25, 35), (40, 60), (95, 105)])
def test_interval_beyond_the_layers_or_in_a_long_gap_has_no_mean(interval):
    spline = fit_spline(build_layers((5, 15, 10), (15, 30, 20), (100, 110, 30)))

    assert spline.compute_mean(*interval) is None


def test_single_layer_is_constant_within_itself():
    spline = fit_spline(build_layers((0, 20, 7)))

    assert spline.compute_mean(5, 15) == pytest.approx(7)
    assert spline.compute_mean(15, 30) is None


def test_overlapping_layers_are_averaged_where_they_overlap():
    spline = fit_spline(build_layers((10, 30, 20), (0, 20, 10), (30, 30, 99)))

    assert [spline.compute_mean(top_cm, top_cm + 10) for top_cm in (0, 10, 20)] == pytest.approx([10, 15, 20])


STOCK_LAYERS = {
    StockInput.ORGANIC_CARBON: build_layers((0, 10, 2), (10, 30, 1), (30, 60, 0.5)),
    StockInput.BULK_DENSITY: build_layers((0, 10, 1.2), (10, 30, 1.4), (40, 60, 1.5)),
    StockInput.COARSE_FRAGMENTS: build_layers((0, 20, 10), (20, 60, 25)),
}


def test_carbon_stock_matches_the_hand_calculation():
    # 0-10 cm: 1,000 m3/ha x 90% fine earth x 1.2 t/m3 x 2% = 21.6 t. Likewise 12.6 t to 20 cm, and 10.5 t to 30 cm.
    stocks = [compute_carbon_stock(STOCK_LAYERS, *interval) for interval in [(0, 5), (5, 15), (15, 30)]]

    assert compute_carbon_stock(STOCK_LAYERS, 0, 10) == pytest.approx(21.6)
    assert compute_carbon_stock(STOCK_LAYERS, 0, 30) == pytest.approx(44.7)
    assert sum(stocks) == pytest.approx(44.7)


def test_carbon_stock_is_not_interpolated_where_an_input_is_missing():
    assert compute_carbon_stock(STOCK_LAYERS, 0, 60) is None
    assert find_missing_inputs(STOCK_LAYERS, 0, 60) == [StockInput.BULK_DENSITY]
