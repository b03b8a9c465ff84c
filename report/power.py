"""The plot that goes with a plan."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib import colormaps

from readerlab.analysis.power import Plan
from readerlab.core.outputs import save_plot
from readerlab.report.plotting import FAINT, WIDTH, facets, plain_log_axis, report_style
from readerlab.report.terms import measure_title


def save_power_plot(plan: Plan, path: Path) -> None:
    """Write power against cases, with a curve for each number of readers, to a path from `claim_plot`."""
    needed = [plan.cases(readers) for readers in plan.readers]
    reachable = [cases for cases in needed if cases] or [round(10 * plan.pilot_cases)]
    cases = np.geomspace(max(min(reachable) / 5, 5), 3 * max(reachable), 200)
    colours = colormaps["viridis"](np.linspace(0.9, 0, len(plan.readers)))
    with report_style():
        figure, (axes,) = facets(1, 3.6)
        figure.set_figwidth(0.8 * WIDTH)  # For the legend beside it, and a long title.
        axes.axhline(plan.target, color=FAINT, linewidth=0.8, linestyle="--")
        for readers, colour in zip(plan.readers, colours, strict=True):
            axes.semilogx(cases, plan.power(readers, cases), color=colour, label=str(readers))
        title = f"{plan.comparison}: a difference of {plan.effect:.3g} in {measure_title(plan.measure)}"
        axes.set(xlabel="cases", ylabel=f"power at the {100 * plan.alpha:g}% level", ylim=(0, 1), title=title)
        plain_log_axis(axes.xaxis)
        figure.legend(title="readers", loc="outside right center")
        save_plot(figure, path, dpi=150)
