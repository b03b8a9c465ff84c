"""A display's luminance and contrast, plotted against the curve that it should follow."""

from matplotlib.figure import Figure

from readerlab.experiment.calibration import LEVELS, TEST_LEVELS, TOLERANCE, Photometry


def conformance_figure(readings: Photometry, calibration: str) -> Figure:
    """The display as measured, and as calibration would leave it."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    luminance, contrast = figure.subplots(1, 2)
    luminance.plot(readings.target(calibration), color="black", linewidth=3, alpha=0.3, label=f"target ({calibration})")
    contrast.axhspan(-100 * TOLERANCE, 100 * TOLERANCE, color="black", alpha=0.08, label=f"within {TOLERANCE:.0%}")
    between_test_levels = (TEST_LEVELS[1:] + TEST_LEVELS[:-1]) / 2
    curves = [("as measured", LEVELS, "#D55E00"), ("calibrated (predicted)", readings.lookup(calibration), "#0072B2")]
    for label, lookup, colour in curves:
        errors = readings.contrast_errors(calibration, lookup)
        luminance.plot(readings.luminance[lookup], color=colour, label=label)
        contrast.plot(between_test_levels, 100 * errors, "o-", color=colour, label=label)
    luminance.set(xlabel="grey level", ylabel="luminance, cd/m²", yscale="log" if calibration == "gsdf" else "linear")
    contrast.set(xlabel="grey level", ylabel="error in contrast, %")
    luminance.legend(frameon=False)
    contrast.legend(frameon=False)
    return figure
