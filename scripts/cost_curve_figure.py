"""Draws docs/images/areas.png: one observer's cost curve, and the three areas that sum it up."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from readerlab.report.plotting import PALETTE, report_style

IMAGES = 200_000
X_MAX = 4.0
MEAN, SD = 2.0, 0.7
"""Of the signal's amplitude. The noise has an SD of 1."""


def cost_curve() -> tuple[np.ndarray, np.ndarray]:
    """For an observer that ranks images by their one pixel, and estimates the amplitude by its posterior mean."""
    rng = np.random.default_rng(0)
    amplitude = rng.normal(MEAN, SD, IMAGES)
    present, absent = amplitude + rng.normal(size=IMAGES), rng.normal(size=IMAGES)

    def estimate(pixel: np.ndarray) -> np.ndarray:
        return MEAN + (pixel - MEAN) * SD**2 / (1 + SD**2)

    miss, hit, false_alarm = 2 * amplitude**2, (estimate(present) - amplitude) ** 2, estimate(absent) ** 2
    thresholds = np.linspace(7, -5, 200)
    x = [np.where(absent > threshold, false_alarm, 0).mean() for threshold in thresholds]
    y = [np.where(present > threshold, hit, miss).mean() for threshold in thresholds]
    return np.array(x), np.array(y)


def draw(x: np.ndarray, y: np.ndarray) -> Figure:
    """The curve over three shaded regions, whose running sums are the three areas."""
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    end_x, end_y = x[-1], y[-1]
    axes.fill_between(x, end_y, y, color=PALETTE[0], alpha=0.45, linewidth=0, label="A: wrong choices")
    axes.fill_between([0, end_x], end_y, color=PALETTE[4], alpha=0.6, linewidth=0, label="B: errors in the estimates")
    axes.fill_between([end_x, X_MAX], end_y, color=PALETTE[2], alpha=0.5, linewidth=0, label="C: the same, to x_max")
    axes.plot(x, y, color="black")
    axes.plot([end_x, X_MAX], [end_y, end_y], "--", color="black")
    pointer = {"arrowstyle": "-", "linewidth": 0.7}
    axes.annotate("no image is called positive", (x[0], y[0]), (0.3, y[0]), arrowprops=pointer, va="center")
    axes.annotate("every image is called positive", (end_x, end_y), (end_x + 0.4, 1.6), arrowprops=pointer)
    axes.text(2.7, 4.3, "weighted area = A\narea = A + B\ncommon area = A + B + C", linespacing=1.6)
    axes.set(xlim=(0, X_MAX), ylim=(0, 9.6), xticks=[0, 1, 2, 3, X_MAX], xticklabels=["0", "1", "2", "3", "x_max"])
    axes.set(xlabel="mean cost of images without a signal", ylabel="mean cost of images with a signal")
    axes.legend(loc="upper right")
    return figure


if __name__ == "__main__":
    with report_style():
        draw(*cost_curve()).savefig(Path(__file__).parents[1] / "docs/images/areas.png", dpi=110)
