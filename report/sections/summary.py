"""The opening of a report: the answer in sentences, one figure, and the numbers behind it."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from readerlab.report.contents import ReportContents
from readerlab.report.parts import FAINT, MOST_PANELS, Grid, Part, Picture, Text, add_legend, facets, listing
from readerlab.report.wording import differences_grid, measure_name, p_text, results_grid, with_interval

_AREAS = (
    "The 2AFC penalty is the mean cost of wrong choices, and the RB-EROC area is the area under the curve of miss cost "
    "against false-alarm cost; timid estimates can shrink both. "
    "The common area continues every curve to the same right "
    "edge, so nobody can beat the ideal observer on it except by chance: rank by it, and less is better."
)


def _span(rows: pd.DataFrame) -> str:
    """One measure across conditions."""
    if len(rows) <= 3:
        return listing(
            [with_interval(row) + f" in {row['condition']}" * (len(rows) > 1) for row in rows.to_dict("records")]
        )
    low, high = (rows.loc[at] for at in (rows["estimate"].idxmin(), rows["estimate"].idxmax()))
    return f"between {with_interval(low)} in {low['condition']} and {with_interval(high)} in {high['condition']}"


def _sentences(contents: ReportContents) -> Iterator[str]:
    results, differences, ranked = contents.scores.results, contents.scores.differences, contents.headline[-1]
    means = results[results["reader"].isna()]
    count = len({cell.reader for cell in contents.readers})
    for measure in contents.headline:
        if len(rows := means[means["measure"] == measure]):
            subject = (
                f"The {count} {contents.panel.label}' mean" if count > 1 else f"The one {contents.panel.label[:-1]}'s"
            )
            yield (f"{subject if measure == contents.accuracy else 'Their'} {measure_name(measure)} was {_span(rows)}.")
    ideal = next((name for (_, name), observation in contents.dataset.observations.items() if observation.ideal), None)
    for model in [ideal] if count and ideal else contents.models[:3] * (not count):
        if len(rows := results[(results["measure"] == ranked) & (results["reader"] == model)]):
            subject = "The ideal observer's" if model == ideal else f"For {model}, the"
            yield f"{subject} {measure_name(ranked)} was {_span(rows)}."
    if len(rows := means[means["measure"] == "efficiency"]):
        yield f"The {contents.panel.label}' efficiency against it was {_span(rows)}."
    if len(differences) and len(
        rows := differences[(differences["measure"] == ranked) & (differences["comparison"] == "conditions")]
    ):
        yield _verdict(rows, ranked)
    if contents.fits and contents.fits.best and len(rows := contents.fits.results.query("measure == 'internal_noise'")):
        first = rows.iloc[0]
        if pd.notna(first["estimate"]):
            yield f"Fitted to their choices, {contents.fits.best} has an internal noise of {with_interval(first)}."
        if len(contents.fits.differences):
            yield contents.fits.verdict


def _verdict(rows: pd.DataFrame, measure: str) -> str:
    name, row = measure_name(measure), rows.iloc[0]
    if len(rows) > 1:
        return (
            f"After Holm's adjustment, {(rows['p_adjusted'] < 0.05).sum()} of {len(rows)} "
            f"pairs of conditions differ in {name} at the 5% level."
        )
    better, worse = (
        (row["a"], row["b"]) if (row["estimate"] < 0) == (measure == "common_area") else (row["b"], row["a"])
    )
    finding = (
        f"By {name}, {better} was better than {worse}"
        if row["p"] < 0.05
        else f"The conditions did not clearly differ in {name}"
    )
    p = p_text(row["p"])
    return (
        f"{finding}: {row['a']} − {row['b']} = {with_interval(row)}, "
        f"p {p.replace('<', '< ') if '<' in p else f'= {p}'}."
    )


def draw_series(
    axes: Axes, contents: ReportContents, rows: pd.DataFrame, places: dict[str, float], dodge: float, line: str = "none"
) -> None:
    """The readers' mean, each reader faintly, and each model, with intervals."""
    rows = rows[rows["condition"].isin(places)]
    series = [None] * bool(contents.readers) + list(contents.models)
    for at, model in enumerate(series):
        shift = dodge * (at - (len(series) - 1) / 2) / max(len(series), 3)
        own = rows[rows["reader"].isna() if model is None else rows["reader"] == model]
        own = own.assign(x=own["condition"].map(places).astype(float) + shift).sort_values("x")
        if model is None and len(
            each := rows[rows["reader"].notna() & (rows["kind"] == contents.panel.averaged)]
        ) > len(own):
            x = each["condition"].map(places) + shift - 0.3 * dodge / max(len(series), 3)
            axes.plot(x, each["estimate"], ".", color=FAINT, markersize=4, label="each reader")
        if len(own):
            errors = np.nan_to_num([own["estimate"] - own["low"], own["high"] - own["estimate"]]).clip(0)
            axes.errorbar(
                own["x"],
                own["estimate"],
                errors,
                linestyle=line,
                markersize=5 if len(places) < 7 else 3.5,
                linewidth=1.2,
                **contents.look(model),
            )
    axes.grid(axis="y", color="#e6e6e6")


def axis_label(measure: str) -> str:
    return measure_name(measure) + " (less is better)" * (measure == "common_area")


def _tick(condition: str, width: int) -> str:
    """A sweep's keys go one to a line, without their tables' names."""
    parts = (re.sub(r"^[\w.-]+\.(?=\w+=)", "", part) for part in condition.split(", "))
    return "\n".join(textwrap.fill(part, width) for part in parts)


def _headline(contents: ReportContents) -> Picture:
    measures = contents.headline + ["efficiency"] * bool(len(contents.rows("efficiency")) and contents.readers)
    conditions = contents.pictured
    few = len(conditions) <= 3
    figure, panels = facets(len(measures), 3.1 if few else 2.4, 3 if few else 1, sharex=True)
    figure.set_figwidth(9 if len(measures) > 1 or not few else 7.2)
    for axes, measure in zip(panels, measures, strict=True):
        draw_series(axes, contents, contents.rows(measure), {name: at for at, name in enumerate(conditions)}, 0.75)
        labels = [_tick(name, max(9, (36 if few else 150) // len(conditions))) for name in conditions]
        axes.set_xticks(
            range(len(conditions)), labels if conditions[1:] else [""], fontsize=9 if len(conditions) < 7 else 7
        )
        axes.set(ylabel=axis_label(measure), xlim=(-0.5, len(conditions) - 0.5))
        axes.tick_params(axis="x", length=0)
    add_legend(figure)
    sampled = f" {len(conditions)} of the {len(contents.conditions)} conditions are drawn." * (
        len(contents.conditions) > MOST_PANELS
    )
    return Picture(
        "summary",
        figure,
        "Bars here, and brackets above, are 95% intervals. "
        f"Those of the readers' mean cover readers and cases.{sampled}",
    )


def answer(contents: ReportContents) -> Iterator[Part]:
    if not contents.headline:
        return
    yield from (Text(sentence, "lead") for sentence in _sentences(contents))
    yield _headline(contents)
    if len(contents.rows("common_area")):
        yield Text(_AREAS)


def scores(contents: ReportContents) -> Iterator[Part]:
    results = contents.rows("pc", "auc", "dprime", "lroc", "eroc", "penalty", "area", "common_area", "efficiency")
    if contents.accuracy == "pc":
        results = results[results["measure"] != "auc"]
    if len(results):
        single = results["reader"].notna() & (results["kind"] != "observer")
        many = results.loc[single, "reader"].nunique() > 1
        main = results[~single] if many and (~single).any() else results
        caption = "Scores, with 95% intervals. The CSV holds every measure, at full precision."
        yield Grid(
            "scores", results_grid(main, "measure"), contents.scores.results, caption, len(contents.conditions) > 6
        )
        if many:
            yield Grid(
                "readers",
                results_grid(results[single], "measure"),
                results[single],
                "Each reader. These intervals cover cases only.",
                True,
            )
    yield from (Text(note, "note") for note in contents.scores.notes)


def differences(contents: ReportContents) -> Iterator[Part]:
    table = contents.scores.differences
    captions = {
        "conditions": "Between conditions, over readers and cases.",
        "readers": "Readers against each model on the same cases. A model is fixed, and does not count as a reader.",
        "observer": "Each model between conditions.",
    }
    for kind, caption in captions.items() if len(table) else ():
        own = table[table["comparison"] == kind]
        if len(shown := own[own["measure"].isin(contents.headline)]):
            folded = len(shown) > 12 or (kind == "observer" and bool(contents.readers))
            yield Grid(f"differences-{kind}", differences_grid(shown), own, caption, folded)


def sweep(contents: ReportContents) -> Iterator[Part]:
    study = contents.study
    if not study or not (points := study.protocol.swept) or not contents.headline:
        return
    first = next(iter(points.values()))
    for number, key in enumerate(key for key, value in first.items() if isinstance(value, int | float)):
        slices: dict[str, dict[str, float]] = {}
        for name, point in points.items():
            slices.setdefault(", ".join(f"{k}={v}" for k, v in point.items() if k != key), {})[name] = point[key]
        shown = list(slices.items())[:: -(-len(slices) // MOST_PANELS)]
        measure = contents.headline[-1]
        figure, panels = facets(len(shown), sharey=True)
        for axes, (title, places) in zip(panels, shown, strict=True):
            draw_series(axes, contents, contents.rows(measure), places, 0, "-")
            axes.set(title=textwrap.fill(title, 40), xlabel=key, ylabel=axis_label(measure))
        add_legend(figure)
        yield Picture(f"sweep-{number + 1}", figure, f"Against {key}, with 95% intervals.")
