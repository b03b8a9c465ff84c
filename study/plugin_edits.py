"""Noticing that a plug-in has been edited since it processed a study's images."""

from __future__ import annotations

from readerlab.core import plugins
from readerlab.core.text import listed
from readerlab.protocols.condition import Condition
from readerlab.study.record import Record, StoredCondition


def fingerprints(condition: Condition) -> dict[str, str]:
    """Of each plug-in that processes a condition's images, which must be loaded."""
    return {name: plugins.find(name).fingerprint for name in condition.plugin_names}


def edited_plugins(stored: StoredCondition) -> list[str]:
    """The loaded plug-ins that are no longer what made a condition's images."""
    loaded = [name for name in stored.plugins if plugins.is_loaded(name)]
    return [name for name in loaded if plugins.find(name).fingerprint != stored.plugins[name]]


def stale_image_notes(record: Record) -> list[str]:
    """A sentence on each loaded plug-in that has been edited since the images were made."""
    conditions: dict[str, list[str]] = {}
    for name, stored in record.conditions.items():
        for plugin in edited_plugins(stored):
            conditions.setdefault(plugin, []).append(name)
    return [
        f"The plug-in '{plugin}' has changed since it processed the images of {listed(names)}, so those images are "
        "stale, and so is every result on them. Run `readerlab stimuli` again."
        for plugin, names in conditions.items()
    ]
