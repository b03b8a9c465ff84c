"""A check of stated moments against a sample of images."""

import numpy as np
import pytest

from readerlab.stimuli.spectra import radial_average


def assert_moments(images, mean, covariance):
    """The mean, covariance and spectrum match the sample's within its errors, and `solve` inverts the covariance."""
    geometry, count = covariance.geometry, len(images)
    matrix = covariance.apply(np.eye(geometry.pixels).reshape(-1, *geometry.shape)).reshape(geometry.pixels, -1)
    residuals = (images - mean).reshape(count, -1)
    assert np.abs(residuals.mean(axis=0) / np.sqrt(np.diag(matrix) / count)).max() < 4.5

    sample = residuals.T @ residuals / count
    errors = np.sqrt(((residuals**2).T @ residuals**2 / count - sample**2) / count)
    assert np.abs((sample - matrix) / errors).max() < 5.5

    solved = covariance.solve(images[:3], 1e-9).reshape(3, -1)
    np.testing.assert_allclose(solved, np.linalg.solve(matrix, images[:3].reshape(3, -1).T).T, rtol=1e-4, atol=1e-4)

    _, measured = radial_average(geometry.periodogram(images - mean))
    _, intended = radial_average(covariance.periodogram())
    assert measured == pytest.approx(intended, rel=0.08)
