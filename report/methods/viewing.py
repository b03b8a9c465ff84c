"""The methods sentences on how people saw the images: the tools that they had and used, and their screens."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import Any

from readerlab.core.text import counted
from readerlab.experiment.aids import Aids, aids_of
from readerlab.protocols.display import TOOLS
from readerlab.report.wording import conditions_listed, grouped_by_value, listing, sentence, span
from readerlab.study.folder import Study
from readerlab.study.response_tables import Response
from readerlab.study.responses import ReaderFile

_CALIBRATIONS = {
    "none": "not calibrated",
    "gsdf": "calibrated to the DICOM grayscale standard display function",
    "linear": "calibrated to be linear in luminance",
}
_TOOL_PHRASES = dict(zip(TOOLS, ("set the window and level", "zoom", "pan"), strict=True))
_LOGGED_AS = {"changed the window": {"window", "preset"}, "zoomed": {"zoom", "fit"}, "panned": {"pan"}}


def display_sentences(study: Study, files: list[ReaderFile]) -> Iterator[str]:
    """What these readers could change about the view, what they did change, and what they read on."""
    aids = {name: aids_of(study, name) for name in study.conditions}
    responses = [response for file in files for response in file.responses("main")]
    sittings = [details for file in files for details in file.sittings()]
    yield _size(study, aids, sittings)
    heights = [condition.row_height for condition in study.protocol.conditions.values()]
    if set(heights) != {1}:
        yield f"Pixels were drawn {span(heights, '.3g')} times as tall as wide, to keep the images' true proportions."
    yield from _tools(aids, responses)
    yield from _volumes(study, responses)
    screens = dict.fromkeys(_screen(details) for details in sittings if "window" in details)
    if screens:
        yield f"The reading took {counted(len(sittings), 'sitting')}, in {listing(screens, 'or')}."
    if versions := dict.fromkeys(filter(None, (details.get("versions", {}).get("psychopy") for details in sittings))):
        where = "Outside the browser, images" if any(details.get("browser") for details in sittings) else "Images"
        yield f"{where} were presented with PsychoPy {listing(versions)} (Peirce et al. 2019)."


def _size(study: Study, aids: dict[str, Aids], sittings: list[dict[str, Any]]) -> str:
    conditions = study.protocol.conditions.values()
    is_square = all(condition.row_height == 1 for condition in conditions)
    way = "each way" if is_square else "across"
    if not any(each.is_resizable for each in aids.values()):
        return (
            f"An image pixel took {span(condition.zoom for condition in conditions)} screen pixels {way}, "
            f"which gives {span((condition.pixels_per_degree for condition in conditions), '.3g')} pixels per degree "
            f"at {_distance(study)}."
        )
    # The size then depends on each screen, so only the sittings know it.
    zooms = [zoom for details in sittings for zoom in details.get("zoom", {}).values()]
    if not zooms:
        return f"The size of the images depended on the screen, which was at {_distance(study)}."
    return (
        f"Each trial started with an image pixel taking {span(zooms, '.2g')} screen pixels {way}, "
        f"at {_distance(study)}."
    )


def _distance(study: Study) -> str:
    """Nothing measures it, and a default is not even the experimenter's word."""
    displays = [condition.display for condition in study.protocol.conditions.values()]
    is_stated = all("viewing_distance_mm" in display.model_fields_set for display in displays)
    distances = span(display.viewing_distance_mm for display in displays)
    return f"{'a nominal' if is_stated else 'an assumed'} viewing distance of {distances} mm"


def _tools(aids: dict[str, Aids], responses: list[Response]) -> Iterator[str]:
    groups = grouped_by_value({name: _allowed(each) for name, each in aids.items()})
    for words, names in groups.items():
        yield sentence(words if len(groups) == 1 else f"in {conditions_listed(names)}, {words}")
    used = [set(response.details["viewing"]["tool"]) for response in responses if "viewing" in response.details]
    counts = {words: sum(bool(tools & logged) for tools in used) for words, logged in _LOGGED_AS.items()}
    uses = [f"{words} in {count:,}" for words, count in counts.items() if count]
    if uses:
        yield f"Of the {counted(len(responses), 'trial')}, they {listing(uses)}."
    elif used and any(each.tools or each.presets for each in aids.values()):
        yield "Nobody did so."


def _allowed(aids: Aids) -> str:
    phrases = [_TOOL_PHRASES[tool] for tool in aids.tools]
    if aids.presets:
        phrases.append(f"pick among {len(aids.presets)} preset windows")
    return f"readers could {listing(phrases)}" if phrases else "the window, level and zoom were fixed"


def _volumes(study: Study, responses: list[Response]) -> Iterator[str]:
    displays = {
        name: condition.display for name, condition in study.protocol.conditions.items() if condition.geometry.has_depth
    }
    ways = {}
    for name, display in displays.items():
        phrases = [f"played at {display.cine:g} slices a second"] if display.cine else []
        phrases.append("could be scrolled by hand" if display.scroll else "could not be scrolled by hand")
        ways[name] = f"volumes {listing(phrases)}"
    for words, names in grouped_by_value(ways).items():
        yield sentence(words if len(names) == len(study.conditions) else f"in {conditions_listed(names)}, {words}")

    with_slices = [response.details for response in responses if "slice_seconds" in response.details]
    if with_slices:
        seen = [statistics.fmean(time > 0 for time in details["slice_seconds"]) for details in with_slices]
        words = f"In the median trial, {statistics.median(seen):.0%} of the slices were shown"
        unscrolled = sum(details["unscrolled"] for details in with_slices)
        if unscrolled:
            words += f", and in {unscrolled:,} of {counted(len(with_slices), 'trial')} only the first to appear was"
        yield f"{words}."


def _screen(details: dict[str, Any]) -> str:
    width, height = details["window"]
    words = f"a window of {width} by {height} pixels on a screen"
    if details.get("browser"):
        words = f"a web browser ({details['browser']}) with {words}"
    if details.get("refresh_hz"):
        words += f" at {details['refresh_hz']:.0f} Hz"
    return f"{words} that was {_CALIBRATIONS[details.get('calibration', 'none')]}"
