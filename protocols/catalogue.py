"""The ready-made protocols."""

import tomllib
from pathlib import Path

from readerlab.core.errors import unknown
from readerlab.protocols.section import spelled

_FOLDER = Path(__file__).parent / "ready"


def ready_made() -> dict[str, str]:
    """List the ready-made protocols, which `new` copies for you to edit.

    Returns
    -------
    dict of str to str
        Each protocol's name, and a line that describes it.

    Examples
    --------
    >>> "lumpy-detection" in ready_made()
    True
    """
    descriptions = {}
    for path in sorted(_FOLDER.glob("*.toml")):
        descriptions[path.stem] = tomllib.loads(path.read_text("utf-8"))["description"]
    return descriptions


def ready_path(name: str) -> Path:
    """The file of a ready-made protocol."""
    known = ready_made()
    if spelled(name) not in known:
        raise unknown("ready-made protocol", name, known)
    return _FOLDER / f"{spelled(name)}.toml"
