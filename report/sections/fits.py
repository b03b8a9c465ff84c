"""The report's section on observers fitted to the readers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from scipy import fft, ndimage

from readerlab.analysis.fitting.templates import POOLED
from readerlab.core.types import Array
from readerlab.report.contents import ReportContents
from readerlab.report.parts import FAINT, READERS, WIDTH, Grid, Part, Picture, Text, add_legend
from readerlab.report.sections.images import signed
from readerlab.report.wording import differences_grid, results_grid
from readerlab.stimuli.spectra import radial_average

_MERITS = ("aic", "heldout_loglik", "heldout_pc_error", "heldout_condition_loglik", "heldout_condition_pc_error")
_MOST_TEMPLATES = 3


def fitted_observers(contents: ReportContents) -> Iterator[Part]:
    if not (fits := contents.fits):
        return
    results = fits.results
    if contents.panel.averaged == "simulated":
        results = results.assign(kind=np.where(results["reader"].isna(), "simulated", None))  # type: ignore[call-overload]
    merits, predicted = (
        results[results["measure"].isin(_MERITS)],
        results[results["measure"].str.startswith("predicted_")],
    )
    parameters = results.drop(index=[*merits.index, *predicted.index])
    means = parameters[parameters["reader"].isna()]
    joint = means["condition"] == means["condition"].iloc[0] if len(means) else []
    yield Text(
        "Internal noise is an SD, as a multiple of the SD that the images themselves cause. "
        "Kappa is agreement on which trials "
        "were right, beyond what accuracy alone gives. The double-pass figures, "
        "from repeated trials, are its yardstick."
    )
    if len(means):
        shown = means[joint | means["measure"].str.startswith("double_pass") & (len(contents.conditions) <= 3)]
        caption = f"Parameters of {fits.best}, as means over readers." if fits.best else "Means over readers."
        yield Grid(
            "fit-parameters",
            results_grid(shown, "condition").drop(columns=""),
            parameters,
            caption + " The CSV has each reader and condition.",
        )
    if len(merits):
        yield Grid(
            "fit-comparison",
            results_grid(merits, "measure"),
            merits,
            "Models, best first. A higher held-out log likelihood per trial is better, "
            "as are a lower AIC and a lower error in proportion correct.",
        )
    if len(fits.differences):
        yield Grid(
            "fit-differences",
            differences_grid(fits.differences),
            fits.differences,
            "The best model's lead over each other one.",
            True,
        )
    if len(predicted):
        yield Grid(
            "fit-predictions",
            results_grid(predicted, "measure"),
            predicted,
            "What the fitted observer predicts, also for any condition that nobody has read.",
            len(contents.conditions) > 6,
        )
    for number, condition in enumerate(list(fits.templates)[:_MOST_TEMPLATES], 1):
        yield Picture(
            f"templates-{number}",
            _templates(contents, condition),
            f"Templates in {condition}, around the signal: red is a positive weight. "
            "The classification image is smoothed by one pixel.",
        )
    yield from (Text(note, "note") for note in fits.notes if note not in contents.scores.notes)


def _profile(template: Array, centre: tuple[float, float]) -> tuple[Array, Array]:
    """The part of the spectrum that is symmetric about the signal, ring by ring, with a peak of 1."""
    down, across = (
        np.exp(2j * np.pi * fft.fftfreq(side) * at) for side, at in zip(template.shape, centre, strict=True)
    )
    frequency, weights = radial_average((fft.fft2(template) * np.outer(down, across)).real)
    return frequency, weights / (np.abs(weights).max() or 1)


def _templates(contents: ReportContents, condition: str) -> Figure:
    assert contents.fits
    assert contents.study
    recovered, truth = contents.fits.templates[condition], contents.study.truth(condition)
    together, centre = recovered.get(POOLED) or next(iter(recovered.values())), (truth["y"][0], truth["x"][0])
    models = {
        name: own.arrays["template"]
        for (where, name), own in contents.dataset.observations.items()
        if where == condition and "template" in own.arrays
    }
    label = contents.panel.label
    pictures = {
        f"{label}: classification image": ndimage.gaussian_filter(together["classification image"], 1),
        f"{label}: regression": together["regression"],
    }
    pictures |= dict(list(models.items())[:4])
    figure = Figure(figsize=(WIDTH, 4.8), layout="constrained")
    grid = figure.add_gridspec(2, len(pictures), height_ratios=[1, 1.3])
    around = tuple(slice(max(0, round(at) - 24), round(at) + 25) for at in centre)
    for at, (title, picture) in enumerate(pictures.items()):
        signed(figure.add_subplot(grid[0, at]), picture[around], title)
    axes = figure.add_subplot(grid[1, :], xlabel="cycles per pixel", ylabel="relative weight", xlim=(0, 0.25))
    axes.axhline(0, color=FAINT, linewidth=0.5)
    for own in [own for name, own in recovered.items() if own is not together]:
        axes.plot(*_profile(own["regression"], centre), color=FAINT, linewidth=0.6, label="each reader")
    axes.plot(*_profile(together["regression"], centre), color=READERS, linewidth=2, label=f"{label}: regression")
    axes.plot(
        *_profile(pictures[f"{label}: classification image"], centre),
        ".",
        color=READERS,
        label=f"{label}: classification image",
    )
    for name, template in models.items():
        axes.plot(*_profile(template, centre), linewidth=1.2, **contents.look(name, marker=""))
    add_legend(figure)
    return figure
