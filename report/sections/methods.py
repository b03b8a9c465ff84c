"""The report's methods paragraph, and every setting behind it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd
import tomli_w

from readerlab.protocols.section import Section
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Grid, Part, Text, listing
from readerlab.study.folder import Study, package_versions
from readerlab.study.responses import readers_of

_METHODS = {
    "jackknife": "the Obuchowski-Rockette method with jackknife covariances and Hillis's degrees of freedom",
    "delong": "the Obuchowski-Rockette method with DeLong covariances and Hillis's degrees of freedom",
    "ustat": "the U-statistic variances of Gallas and others, as in iMRMC",
}


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key} {_value(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _described(section: Section, everything: bool = True, noun: str = "") -> str:
    settings = section.model_dump(exclude_none=True, exclude_defaults=not everything)
    kind = settings.pop("kind", None) or settings.pop("shape", "")
    details = ", ".join(
        f"{key} {_value(value)}" for key, value in settings.items() if value != () and value != "additive"
    )
    return f"{kind}{noun} ({details})" if details else f"{kind}{noun}"


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        own = dict(enumerate(value)) if key == "noise" and isinstance(value, tuple) else value
        flat |= _flat(own, f"{prefix}{key}.") if isinstance(own, dict) else {f"{prefix}{key}": value}
    return flat


def _stimulus_sentences(study: Study) -> Iterator[str]:
    protocol, (name, first) = study.protocol, study.protocol.condition(None)
    pixel = f" of {first.image.pixel_mm:g} mm" if first.image.pixel_mm else ""
    yield f"Images were {first.size[0]} by {first.size[1]} pixels{pixel}, and lengths below are in pixels."
    if first.images:
        yield "Signal-present and signal-absent images were imported."
    else:
        blur = f"a Gaussian blur of SD {first.image.blur:g}, then " * bool(first.image.blur)
        noise = listing([_described(part, everything=False, noun=" noise") for part in first.noise]) or "no noise"
        yield f"The background was {_described(first.background)}, with {blur}{noise}."
    for label, signal in (("The signal", first.signal), ("The other class's signal", first.absent_signal)):
        yield f"{label} was {_described(signal)}." if signal else ""
    base = _flat(first.model_dump(exclude_none=True))
    for other, condition in list(protocol.conditions.items())[1:12]:
        changed = [
            f"{key.replace('.0.', '.')} {_value(value)}"
            for key, value in _flat(condition.model_dump(exclude_none=True)).items()
            if base.get(key) != value
        ]
        yield f"Condition {other} differed from {name} in {listing(changed) or 'nothing but its random draws'}."
    shared = f" Conditions shared their random draws for {listing(protocol.common.share)}." * bool(
        protocol.common.share and study.conditions[1:]
    )
    yield f"The seed was {protocol.common.seed}.{shared}"


def _reading_sentences(contents: ReportContents, study: Study) -> Iterator[str]:
    task, procedure, first = study.protocol.task, study.protocol.common.procedure, study.protocol.condition(None)[1]
    counts = listing([str(count) for count in dict.fromkeys(map(study.trials, study.conditions))])
    what = (
        f"rated {counts} images of each class"
        if task.kind == "rating"
        else f"made {counts} forced choices among {task.alternatives} images ({task.presentation})"
    )
    estimated = (
        f", and estimated {listing(task.estimate)} on {'every' if task.estimates_every_image else 'the chosen'} image"
        * bool(task.estimate)
    )
    readers = len({cell.reader for cell in contents.readers})
    yield (
        f"In each condition, {f'{readers} {contents.panel.label}' if readers else 'model observers'} {what}{estimated}."
    )
    if readers and contents.panel.averaged == "human":
        viewing = f"{frames} frames" if (frames := procedure.frames_in(task)) else "as long as they liked"
        yield (
            f"They saw images for {viewing}, "
            f"at zoom {first.zoom} ({first.pixels_per_degree:.3g} pixels per degree at the stated "
            f"distance), through one window for each condition, with calibration '{first.display.calibration}', "
            f"feedback '{procedure.feedback}' and {procedure.order} order."
        )
    elif readers:
        yield f"The readers were simulated{_described(study.protocol.common.simulation)}."
    if first.observers:
        observers = [
            _described(own, everything=False, noun=f" as '{name}'" * (name != own.model_dump()["kind"]))
            for name, own in first.observers.items()
        ]
        yield f"The model observers read the same trials and were not trained on them: {'; '.join(observers)}."


def methods(contents: ReportContents) -> Iterator[Part]:
    study, costs, sentences = contents.study, contents.dataset.costs, []
    if study:
        sentences += [*_stimulus_sentences(study), *_reading_sentences(contents, study)]
    elif contents.cells:
        frame = contents.dataset.table.frame
        sentences.append(
            f"The table held {len(frame):,} readings of {frame['case'].nunique():,} "
            f"cases by {frame['reader'].nunique()} readers."
        )
    if costs and len(rows := contents.rows("common_area")):
        formulas = "; ".join(f"{cost.outcome.replace('_', ' ')}, {cost.formula.text}" for cost in costs)
        box = listing([f"{edge} = {rows[edge].iloc[0]:g}" for edge in ("x_max", "y_max") if edge in rows])
        sentences.append(
            f"The costs were: {formulas}. RB-EROC areas follow Clarkson (J Med Imaging 6:015502, 2019), with {box}."
        )
    versions = ", ".join(f"{name} {version}" for name, version in package_versions().items())
    sentences += [f"Intervals are 95% and come from {_METHODS[contents.method]}."] * bool(contents.cells) + [
        f"Software: {versions}."
    ]
    yield Text(" ".join(filter(None, sentences)))
    if study:
        yield from _settings(contents, study)


def _settings(contents: ReportContents, study: Study) -> Iterator[Part]:
    first, rows = study.conditions[0], []
    common = _flat(study.protocol.common.model_dump(exclude_none=True))
    rows += [
        ("study", key, _value(value))
        for key, value in (common | _flat({"response_range": study.response_ranges})).items()
    ]
    base: dict[str, Any] = {}
    for name, condition in study.protocol.conditions.items():
        own = _flat(condition.model_dump(exclude_none=True)) | {
            "display.zoom": condition.zoom,
            "task.trials": study.trials(name),
        }
        own["display.black_and_white"] = study.record.conditions[name].window
        for (where, observer), observation in contents.dataset.observations.items():
            own |= _flat(observation.settings, f"observers.{observer}.") if where == name else {}
        rows += [(name, key, _value(value)) for key, value in own.items() if base.get(key) != value]
        base = base or own
    rows += [("study", f"made_with.{key}", version) for key, version in study.record.versions.items()] + [
        ("study", "id", study.record.id)
    ]
    table = pd.DataFrame(rows, columns=["applies to", "setting", "value"])
    yield Grid(
        "settings",
        table,
        table,
        f"Every setting, defaults included. Other conditions list only where they differ from {first}.",
        True,
    )
    sittings = [
        {"reader": name} | {key: _value(value) for key, value in details.items() if key != "lookup"}
        for name, file in readers_of(study).items()
        for details in file.sittings()
    ]
    if sittings:
        yield Grid(
            "sittings", table := pd.DataFrame(sittings).fillna("-"), table, "Each sitting's display and software.", True
        )
    yield Text(tomli_w.dumps(study.protocol.table), "code")
