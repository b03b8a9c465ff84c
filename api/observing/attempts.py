"""Catching what goes wrong with one observer, so that it holds up no other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from readerlab.analysis.observations import ObserverResult
from readerlab.analysis.observers.imaging import NoIdealObserver
from readerlab.core.errors import DamagedStudy
from readerlab.core.plugins import PluginError
from readerlab.study.observer_cache import failure

Product = TypeVar("Product")


@dataclass(frozen=True)
class Failure:
    """Why an observer has nothing to show, as the result that the study keeps in its place."""

    result: ObserverResult
    in_plugin: bool = False
    """Whether a plug-in failed, or was not loaded."""


def attempt(observer: str, work: Callable[..., Product], *arguments: Any) -> Product | Failure:
    """What `work(*arguments)` gives. An error is returned and not raised, since that would stop all the workers."""
    try:
        return work(*arguments)
    except NoIdealObserver as reason:  # Trying again can't help, so it isn't marked as failed.
        return Failure(ObserverResult([], [f"{observer}: {reason}"]))
    except DamagedStudy:
        raise
    except Exception as error:  # A classifier can raise anything, and memory can run out.
        return Failure(failure(observer, error), isinstance(error, PluginError))
