"""The methods sentences on psychometric functions: their data, their fit, and the means of their parameters."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.psychometrics import Fits, is_psychometric, shown_fits
from readerlab.core.text import counted
from readerlab.report.contents import ReportContents
from readerlab.report.wording import listing, sentence, span


def count_sentences(contents: ReportContents) -> Iterator[str]:
    """Who answered how many trials, where a table holds only the totals."""
    fits = {key: fit for key, fit in contents.psychometric_fits.items() if key.reader in contents.readers}
    if not fits:
        return
    readers = len({key.reader for key in fits})
    who = f"each of {counted(readers, contents.reader_noun)}" if readers > 1 else f"one {contents.reader_noun}"
    tasks = dict.fromkeys(
        "yes/no answers" if fit.yes_no else f"forced choices among {fit.alternatives} alternatives"
        for fit in fits.values()
    )
    trials = span((fit.n_trials.sum() for fit in fits.values()), ",.0f")
    words = f"{who} gave {trials} {listing(tasks, 'or')}"
    settings = len({(key.condition, f"{key.size:g}") for key in fits})
    if settings > 1:
        things = "conditions" if settings == len({key.condition for key in fits}) else "settings of condition and size"
        words += f", in each of {settings} {things}"
        words += " that they read" if len(fits) < readers * settings else ""
    yield sentence(words)
    yield "Only the total at each signal level was known, and not which images were shown."


def threshold_sentences(contents: ReportContents) -> Iterator[str]:
    """How each function was fitted, and how the means and differences of its parameters got their intervals."""
    fits = shown_fits(contents.psychometric_fits)
    if fits:
        yield from _functions(fits)
        yield from _means_and_differences(contents, fits)


def _functions(fits: Fits) -> Iterator[str]:
    per_level = [fit.trials.groupby("level")["n_trials"].sum() for fit in fits.values()]
    every = pd.concat(per_level)
    yield (
        "Each psychometric function was a cumulative normal in the signal level, fitted to "
        f"{span(map(len, per_level))} levels from {span(every.index, '.4g')}, with {span(every, ',.0f')} "
        f"{'trial' if every.max() == 1 else 'trials'} at each."
    )
    pooled = [len(fit.levels) for fit, own in zip(fits.values(), per_level, strict=True) if len(fit.levels) < len(own)]
    if pooled:
        yield f"Where there were more than {max(pooled)} levels, neighbouring ones were pooled."
    is_yes_no = any(fit.yes_no for fit in fits.values())
    floor, rates = ("its fitted lower limit", "lapse and guess rates") if is_yes_no else ("chance", "lapse rate")
    yield f"Its threshold was the level halfway from {floor} to its ceiling, which lay below 1 by the lapse rate."
    yield (
        f"Priors were flat for the threshold and the width, and Beta(1, 10) for the {rates}. Trials were taken as "
        "independent. An estimate was at the posterior's peak, and its interval was the posterior's central 95%, "
        "extended to the peak if that lay outside."
    )


def _means_and_differences(contents: ReportContents, fits: Fits) -> Iterator[str]:
    differences = contents.scores.differences
    differences = differences[differences["measure"].isin(filter(is_psychometric, contents.compared))]
    of_readers = {key: fit for key, fit in fits.items() if key.reader_kind != "observer"}
    has_panel = len({key.reader for key in of_readers}) > 1
    if has_panel:
        subject = "Mean thresholds"
        if len(differences) and (differences["comparison"] == "conditions").any():
            subject += " and their differences"
        yield f"{subject} had {_panel_intervals(contents, of_readers)}."
        if not contents.dataset.options.fixed_readers:
            yield "No mean's interval was narrower than it would be with the readers fixed."
        if any(not fit.bracketed and not fit.below_chance for fit in of_readers.values()) or _has_blanks(contents):
            yield (
                "A threshold beyond the levels tried was taken at the nearest of them, and the interval was left open "
                "on that side."
            )
        if "readers_left_out" in differences and differences["readers_left_out"].notna().any():
            yield "A reader who was beyond the levels in the same way on both sides was left out of that difference."
        yield (
            "Means of the other parameters had Student's t intervals over readers, which were widened to "
            "what the readers' own intervals imply."
        )
    if len(differences) and (not has_panel or (differences["comparison"] == "observer").any()):
        yield (
            f"Differences between {'a model' if has_panel else 'one observer'}'s thresholds had Student's t intervals, "
            "from the thresholds' posterior SDs."
        )


def _has_blanks(contents: ReportContents) -> bool:
    """The level at a chosen proportion may lie beyond those tried, though the halfway one does not."""
    rows = contents.rows(*filter(is_psychometric, contents.scores.headline))
    return bool(rows.loc[rows["reader"].isin(contents.readers), "estimate"].isna().any())


def _panel_intervals(contents: ReportContents, fits: Fits) -> str:
    readings = pd.concat(fit.trials[["unit"]].assign(reader=key.reader) for key, fit in fits.items())
    share_cases = readings.drop_duplicates()["unit"].duplicated().any()
    if contents.dataset.options.fixed_readers:
        shared = " and the cases that they shared" if share_cases else ""
        return f"normal intervals, from the readers' own posterior SDs{shared}, with the readers fixed"
    if not share_cases:
        return "Student's t intervals over readers"
    return "Student's t intervals that allowed for readers and their shared cases (Obuchowski and Rockette 1995)"
