"""The plot that goes with a plan."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps

from readerlab.core.outputs import save_plot
from readerlab.report.parts import FAINT, facets, plain_log_axis, report_style
from readerlab.report.wording import measure_name

if TYPE_CHECKING:
    from readerlab.analysis.planning import Plan


def save_power_plot(plan: Plan, path: Path) -> None:
    needed = list(filter(None, map(plan.cases, plan.readers))) or [round(10 * plan.pilot_cases)]
    cases = np.geomspace(max(min(needed) / 5, 5), 3 * max(needed), 200)
    with report_style():
        figure, (axes,) = facets(1, 3.6)
        axes.axhline(plan.target, color=FAINT, linewidth=0.8, linestyle="--")
        for readers, colour in zip(
            plan.readers, colormaps["viridis"](np.linspace(0.9, 0, len(plan.readers))), strict=True
        ):
            axes.semilogx(cases, plan.power(readers, cases), color=colour, label=str(readers))
        title = f"{plan.comparison}: a difference of {plan.effect:.3g} in {measure_name(plan.measure)}"
        axes.set(xlabel="cases", ylabel=f"power at the {plan.alpha:.0%} level", ylim=(0, 1), title=title)
        plain_log_axis(axes.xaxis)
        figure.legend(title="readers", loc="outside right center")
        save_plot(figure, path, dpi=150)
