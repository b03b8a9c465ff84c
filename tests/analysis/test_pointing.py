import numpy as np
import pytest

from readerlab.analysis.fitting.features import SearchPeaks
from readerlab.analysis.fitting.pointing import Pointing


def test_scatter_in_an_orientation_goes_round_the_ends_of_its_range():
    peaks = SearchPeaks(np.zeros((1000, 2, 1)), {"angle": np.full((1000, 2, 1), 178.0)})
    pointing = Pointing(peaks, {"angle": (0, 180)})
    reader = {"search_noise": 1, "stray": 0.001, "bias_angle": 2, "scatter_angle": 10}
    drawn = pointing.draw(reader, np.random.default_rng(0))["angle"]
    assert np.mean(drawn < 20) == pytest.approx(0.477, abs=0.03)  # Between the mean and two SDs above it.

    given = np.random.default_rng(1).normal(180, 10, (1000, 2)) % 180
    fitted = pointing.fit({"angle": given}).parameters
    assert (fitted["bias_angle"], fitted["scatter_angle"]) == pytest.approx((2, 10), abs=0.6)
    assert fitted["stray"] < 0.01
