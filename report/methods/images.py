"""The methods paragraph on a study's conditions and images."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from readerlab.analysis.factors.design import FactorDesign, level_text
from readerlab.core.geometry import Geometry
from readerlab.core.text import counted
from readerlab.protocols.backgrounds import Flat, RealBackground
from readerlab.protocols.condition import Condition
from readerlab.protocols.factors import NAMED_CONDITIONS
from readerlab.protocols.imports import ImportedImages
from readerlab.report.methods.phrases import extent, length, phrase, processing_phrase
from readerlab.report.methods.signal_phrases import count_phrase, signal_phrase
from readerlab.report.wording import clauses, conditions_listed, grouped_by_value, listing, sentence, span
from readerlab.study.folder import Study

_MOST_WINDOWS = 4
"""That are given one by one."""


def image_sentences(study: Study) -> Iterator[str]:
    """What every condition's images were, where they came from, and what the conditions have in common."""
    yield from _conditions(study)
    yield from _processing(study)
    yield from _patients(study)
    yield from _shared_draws(study)
    yield _windows(study)


def _conditions(study: Study) -> Iterator[str]:
    """A sweep is given by its factors, and the images by its first point. Other conditions are each named."""
    swept = study.protocol.swept
    described = study.conditions
    if swept:
        first_point = next(iter(swept.values()))
        described = [name for name, point in swept.items() if point == first_point]
        crossed = _crossed_factors(study) if NAMED_CONDITIONS in first_point else []
        levels = study.protocol.factors if crossed else swept
        factors = [f"{key.replace('.', ' ')} ({_levels(levels, key)})" for key in crossed or first_point]
        if len(described) > 1 and not crossed:
            factors.append(f"{len(described)} kinds of image")
        varied = "were all combinations of" if len(factors) > 1 else "differed in"
        yield f"The {counted(len(swept), 'condition')} {varied} {listing(factors)}."
        yield "The values given here are those at the first level of each factor."
    elif len(described) > 1:
        yield f"The {len(described)} conditions were {conditions_listed(described)}."

    aspects = {name: _aspects(study.protocol.conditions[name]) for name in described}
    subjects = dict.fromkeys(subject for phrases in aspects.values() for subject in phrases)
    for subject in subjects:
        groups = grouped_by_value({name: aspects[name][subject] for name in described if subject in aspects[name]})
        if list(groups.values()) == [described]:
            yield f"{subject} {next(iter(groups))}."
        elif merged := _merged(groups):
            yield f"{subject} {merged}."
        else:
            for words, names in groups.items():
                yield f"In {conditions_listed(names)}, {subject[0].lower()}{subject[1:]} {words}."


def _merged(groups: dict[str, list[str]]) -> str:
    """Phrases that differ in one number, as one phrase that gives it for each condition. Others give nothing."""
    phrases = [words.split(" ") for words in groups]
    if len({len(words) for words in phrases}) > 1:
        return ""
    differing = [place for place, words in enumerate(zip(*phrases, strict=True)) if len(set(words)) > 1]
    if len(differing) != 1 or not all(words[differing[0]][-1].isdigit() for words in phrases):
        return ""
    place = differing[0]
    numbers = {words[place]: conditions_listed(names) for words, names in zip(phrases, groups.values(), strict=True)}
    start, end = phrases[0][:place], phrases[0][place + 1 :]
    if end:
        middle = listing((f"{number} (in {names})" for number, names in numbers.items()), "or")
    else:
        middle = clauses([f"{number} in {names}" for number, names in numbers.items()])
    return " ".join([*start, middle, *end])


def _crossed_factors(study: Study) -> list[str]:
    """The factors whose levels combine to give each condition once. It is empty if there are none such."""
    design = FactorDesign(study.protocol.factors)
    crossed = [factor for factor in design.varying if design.describes(factor)[0] == factor]
    combinations = {tuple(levels[factor] for factor in crossed) for levels in design.factors.values()}
    possible = math.prod(len(design.levels(factor)) for factor in crossed)
    return crossed if len(combinations) == possible == len(study.conditions) else []


def _levels(swept: Mapping[str, Mapping[str, Any]], key: str) -> str:
    return listing(dict.fromkeys(str(point[key]) for point in swept.values()))


def _aspects(condition: Condition) -> dict[str, str]:
    """The end of a sentence on each side of a condition's images, by the sentence's start."""
    geometry = condition.geometry
    aspects = {"Images were": _grid(geometry)}
    if condition.images:
        aspects["Signal-present and signal-absent images were"] = "imported"
        aspects |= _preparation(condition.images, geometry)
        if condition.signal:
            aspects["Their signal was described as"] = signal_phrase(condition.signal, geometry, imported=True)
        return aspects
    aspects["The background was"] = phrase(condition.background, geometry)
    if isinstance(condition.background, RealBackground):
        aspects |= _preparation(condition.background, geometry)
    if condition.signal:
        aspects["The signal was"] = signal_phrase(condition.signal, geometry)
    if condition.signal and condition.signal.count:
        subject = "Half of the images had no signal. In the others, the number of signals was"
        aspects[subject] = count_phrase(condition.signal, geometry)
    if condition.absent_signal:
        aspects["The other class's signal was"] = signal_phrase(condition.absent_signal, geometry)
    if condition.image.blur:
        aspects["The system's blur was"] = f"a Gaussian of SD {length(condition.image.blur, geometry)}"
    if condition.noise:
        aspects["The added noise was"] = ", plus ".join(phrase(noise, geometry) for noise in condition.noise)
    return aspects


def _preparation(settings: ImportedImages | RealBackground, geometry: Geometry) -> dict[str, str]:
    """What was done to images from files, as one of `_aspects`."""
    done = []
    if settings.regions:
        done.append("cut around a stated position")
    shifts = [length(settings.jitter, geometry)] if settings.jitter else []
    if settings.jitter_z:
        shifts.append(counted(settings.jitter_z, "slice"))
    if shifts:
        done.append(f"shifted at random by up to {listing(shifts)}")
    if settings.subtract_mean:
        done.append("levelled by subtracting its own mean")
    if isinstance(settings, ImportedImages) and settings.pad:
        done.append("padded to that size")
    if settings.group == "region":
        done.append("taken as independent of others from the same scan")
    return {"Each imported image was": listing(done)} if done else {}


def _grid(geometry: Geometry) -> str:
    words = extent(geometry.plane.shape)
    if geometry.spacing_mm:
        sides = dict.fromkeys(f"{side:.4g}" for side in geometry.spacing_mm[-2:])
        words += f" of {' by '.join(sides)} mm"
    if not geometry.is_volume:
        return words
    apart = f" {geometry.spacing_mm[0]:.4g} mm apart" if geometry.spacing_mm else ""
    return f"volumes of {counted(geometry.length('z'), 'slice')}{apart}, each {words}"


def _processing(study: Study) -> Iterator[str]:
    """Every condition's steps are given, even in a sweep, since they are usually what the study is about."""
    phrases = {
        name: processing_phrase(condition.process, condition.geometry)
        for name, condition in study.protocol.conditions.items()
        if condition.process
    }
    for words, names in grouped_by_value(phrases).items():
        if names == study.conditions:
            yield f"The images were then processed by {words}."
        else:
            yield f"In {_some(study, names)}, the images were then processed by {words}."


def _some(study: Study, names: list[str]) -> str:
    """Conditions by a level that only they have, or by name."""
    factors = study.protocol.factors
    for factor, level in factors.get(names[0], {}).items():
        if len(names) > 1 and names == [name for name in factors if factors[name][factor] == level]:
            kind = "kind" if factor == NAMED_CONDITIONS else factor
            return f"the conditions whose {kind} was {level_text(level)}"
    return conditions_listed(names)


def _patients(study: Study) -> Iterator[str]:
    imported = [name for name, condition in study.protocol.conditions.items() if condition.uses_files]
    groups = grouped_by_value({name: _provenance(study, name) for name in imported})
    for words, names in groups.items():
        if len(study.conditions) == 1:
            yield sentence(words)
        elif names == study.conditions:
            yield f"In each condition, {words}."
        else:
            yield f"In {'each of ' if len(names) > 1 else ''}{conditions_listed(names)}, {words}."


def _provenance(study: Study, condition: str) -> str:
    """How many images and patients a condition has, and how they were put into trials."""
    patients = study.patients(condition)
    assert patients is not None
    numbers = study.image_numbers(condition)
    images = patients.size if numbers is None else len(np.unique(numbers))
    people = len(np.unique(patients))
    if people == images:
        words = f"the {images:,} images were taken as independent of each other"
    else:
        words = f"the {images:,} images came from {counted(people, 'patient')}"
    if not study.protocol.task.asks_choice:
        return words

    how = "as they were named" if study.has_named_pairs(condition) else "at random"
    words += f", and were put into {counted(len(patients), 'trial')} {how}"
    if images < patients.size:
        words += ", some more than once"
    within_one_patient = int((patients == patients[:, :1]).all(axis=1).sum())
    if not 1 < people < images:
        return words
    if within_one_patient:
        return f"{words}, of which {within_one_patient:,} showed one patient's images only"
    return f"{words}, each of which showed images of different patients"


def _shared_draws(study: Study) -> Iterator[str]:
    """A draw is shared only where the protocol asks for it and two conditions really make it."""
    conditions, common = study.protocol.conditions, study.protocol.common
    drawing = {draw: [name for name in conditions if draw in _draws(conditions[name])] for draw in common.share}
    shared: dict[str, tuple[str, ...]] = {draw: tuple(names) for draw, names in drawing.items() if len(names) > 1}
    for names, draws in grouped_by_value(shared).items():
        where = "every condition" if len(names) == len(conditions) else conditions_listed(names)
        yield f"Each case had the same random draws for its {listing(draws)} in {where}."
    paired = _paired_conditions(study)
    for group in paired:
        yield f"Each case had the same noise in {_some(study, group)}."
    if any(_draws(condition) for condition in conditions.values()):
        if len(conditions) > 1:
            yield f"{'All other' if shared or paired else 'All'} random draws were independent between conditions."
        yield f"The random seed was {common.seed}."


def _paired_conditions(study: Study) -> list[list[str]]:
    """The groups of conditions that take their noise from one of them, where not all conditions share it anyway."""
    conditions, share = study.protocol.conditions, study.protocol.common.share
    if not share or "noise" in share:
        return []
    origins = {name: condition.noise_from or name for name, condition in conditions.items() if condition.noise}
    return [names for names in grouped_by_value(origins).values() if len(names) > 1]


def _draws(condition: Condition) -> set[str]:
    """What is drawn at random to make a condition's images. For imported ones, nothing is."""
    if condition.images:
        return set()
    priors = list(condition.priors().values())
    if condition.signal and condition.signal.count:
        priors.append(condition.signal.count)
    is_drawn = {
        "background": not condition.uses_files and not isinstance(condition.background, Flat),
        "signal": any(prior.is_random for prior in priors),
        "noise": bool(condition.noise),
    }
    return {draw for draw in is_drawn if is_drawn[draw]}


def _windows(study: Study) -> str:
    windows = {name: study.window(name) for name in study.conditions}
    groups = grouped_by_value({name: f"from {window.low:.4g} to {window.high:.4g}" for name, window in windows.items()})
    if len(groups) == 1:
        where = " in every condition" if len(windows) > 1 else ""
        return f"The display window ran {next(iter(groups))}{where}."
    if len(groups) <= _MOST_WINDOWS:
        each = [f"{limits} in {conditions_listed(names)}" for limits, names in groups.items()]
        return f"The display window ran {clauses(each)}."
    widths = span((window.high - window.low for window in windows.values()), ".4g")
    return f"The conditions had {len(groups)} different display windows, {widths} wide."
