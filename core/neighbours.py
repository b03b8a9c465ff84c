"""The modules beside a plug-in's file, which it may import as a script can.

Python imports a module once. In a notebook, an edited one would go on giving its old answers, and so would one of the
same name from another plug-in's folder.
"""

import importlib
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path


@dataclass(frozen=True)
class _Neighbour:
    """A module as it was when it was imported."""

    name: str
    folder: Path
    file: Path
    text: bytes

    def is_outdated(self, folder: Path) -> bool:
        """Whether a plug-in in this folder would now import something else under its name."""
        if not self.file.is_file() or self.file.read_bytes() != self.text:
            return True
        return folder != self.folder and PathFinder.find_spec(self.name.partition(".")[0], [str(folder)]) is not None


_imported: dict[str, _Neighbour] = {}
_added_folders: list[str] = []


def import_from(folder: Path) -> None:
    """Let imports find a folder's modules as they are now: after installed ones, and before other plug-ins'."""
    if str(folder) not in sys.path:
        _added_folders.append(str(folder))
        sys.path.append(str(folder))
    others = [entry for entry in sys.path if entry in _added_folders and entry != str(folder)]
    sys.path[:] = [entry for entry in sys.path if entry not in others] + others

    if any(neighbour.is_outdated(folder) for neighbour in _imported.values()):
        # They may hold each other's functions, so all are imported afresh.
        for name in _imported:
            _forget(name)
        _imported.clear()
    importlib.invalidate_caches()


def note_imports(folder: Path) -> None:
    """Record the modules that have been imported from a folder, so that a later edit is noticed."""
    prefix = os.path.join(folder, "")
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        package = name.partition(".")[0]
        is_beside = file.startswith(prefix + package) and file.endswith(".py") and package != "readerlab"
        if is_beside and name not in _imported and Path(file).is_file():
            _imported[name] = _Neighbour(name, folder, Path(file), Path(file).read_bytes())


def _forget(name: str) -> None:
    compiled = getattr(sys.modules.pop(name, None), "__cached__", None)
    if compiled:
        # Python would trust it after an edit that kept the file's size and second.
        with suppress(OSError):
            Path(compiled).unlink()
