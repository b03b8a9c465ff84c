"""What is recorded about the browser and the screen on which a sitting began."""

from __future__ import annotations

import re
from typing import Any

from readerlab.experiment.browser.messages import Station
from readerlab.experiment.browser.states import distinct_arrangements
from readerlab.experiment.frames import frame_summary
from readerlab.experiment.sitting import Sitting

_BROWSERS = {"Edg": "Edge", "OPR": "Opera", "Firefox": "Firefox", "Chrome": "Chrome", "Version": "Safari"}
"""In this order, since each browser also names those that it descends from."""
_LONGEST_USER_AGENT = 300


def browser_name(user_agent: str) -> str:
    """A browser and its major version.

    >>> browser_name("Mozilla/5.0 (Windows NT 10.0) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36 Edg/140.0.0.0")
    'Edge 140'
    """
    for product, name in _BROWSERS.items():
        if found := re.search(rf"{product}/([0-9]{{1,4}})", user_agent):
            return f"{name} {found[1]}"
    return "unknown"


def station_details(station: Station, user_agent: str, sitting: Sitting) -> dict[str, Any]:
    """The details of a sitting, under the same names as the window's."""
    details = {
        "front_end": "browser",
        "browser": browser_name(user_agent),
        "user_agent": user_agent[:_LONGEST_USER_AGENT],
        "window": station.window,
        "screen": station.screen,
        "device_pixel_ratio": station.device_pixel_ratio,
        "full_screen": station.full_screen,
        "refresh_hz": max(round(station.refresh_hz, 1), 0.1),
        "frame_ms": frame_summary(station.frame_ms),
        "calibration": "none",
    }
    sent = distinct_arrangements(sitting)
    if len(station.zooms) == len(sent):
        zooms = [station.zooms[sent.index(arrangement)] for arrangement in sitting.arrangements()]
        details["zoom"] = dict(zip(sitting.study.conditions, zooms, strict=True))
    return details
