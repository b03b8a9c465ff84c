"""The user's own functions and models, which a protocol can name once the user has loaded them."""

from __future__ import annotations

import functools
import os
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from readerlab.core.errors import InputError, unknown
from readerlab.core.fingerprint import fingerprint, is_users_file, is_users_module
from readerlab.core.neighbours import import_from, note_imports
from readerlab.core.types import PathLike

Plugins = Mapping[str, Any] | PathLike | Sequence[PathLike]
"""Objects by the names that a protocol gives them, or Python files that define them."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class PluginError(InputError):
    """A plug-in is not loaded, or it failed."""


@dataclass(frozen=True)
class Plugin:
    """One of the user's objects.

    Attributes
    ----------
    name : str
        What the protocol calls it.
    target : object
        The function, estimator or model.
    fingerprint : str
        A hash of its code and weights.
    """

    name: str
    target: Any
    fingerprint: str

    @contextmanager
    def running(self) -> Iterator[None]:
        """Turn whatever the plug-in raises within this block into an error that shows the user's own line."""
        with _users_code(f"The plug-in '{self.name}'"):
            yield


@dataclass
class _Source:
    """A file of plug-ins, or a mapping of them."""

    objects: Mapping[str, Any]
    file: tuple[Path, bytes] | None = None
    """Its path and its text."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Tells a worker whether it has this source already."""
    found: dict[str, Plugin] = field(default_factory=dict)

    @functools.cached_property
    def parcel(self) -> tuple[str, bytes]:
        """The token, and a pickle of a call that makes the objects again in a worker."""
        import cloudpickle  # Only work that leaves this process needs it.

        if self.file:
            return self.token, cloudpickle.dumps(functools.partial(_run_file, *self.file))
        # A worker may not find the user's modules, or may hold older versions of them.
        modules = {module for module in list(sys.modules.values()) if _travels_by_value(module)}
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return self.token, cloudpickle.dumps(functools.partial(dict, self.objects))
        except Exception as error:
            raise PluginError(
                f"The plug-ins can't be sent to other processes ({error}). Give the file that defines them instead."
            ) from None
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


_sources: ContextVar[tuple[_Source, ...]] = ContextVar("plugin_sources", default=())
_fingerprint_before_running: dict[str, str] = {}
"""A plug-in that counts its calls, or keeps a cache, changes as it runs. That is no edit."""


@contextmanager
def load_plugins(plugins: Plugins | None) -> Iterator[None]:
    """Let protocols name these plug-ins within a `with` block. A command's `plugins` does the same for one call.

    Parameters
    ----------
    plugins : mapping, path or list of paths, optional
        Objects by name, or Python files, which are run. Every name that a file defines is then a plug-in.

    Returns
    -------
    context manager
        It unloads them at the end of the block.

    Examples
    --------
    >>> from readerlab import api
    >>> with api.load_plugins({"negative": lambda images: -images}):
    ...     find("negative").target(2)
    -2
    """
    added = _read(plugins)
    reset_token = _sources.set((*added, *_sources.get()))
    try:
        yield
    finally:
        _sources.reset(reset_token)
        for source in added:
            if source.file:
                note_imports(source.file[0].parent)  # A function may import more as it runs.
            else:
                for plugin in source.found.values():
                    _fingerprint_before_running[fingerprint(plugin.target)] = plugin.fingerprint


def takes_plugins(command: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Load a command's `plugins` argument while it runs."""

    @functools.wraps(command)
    def with_plugins(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        plugins: Any = options.get("plugins")
        with load_plugins(plugins):
            return command(*arguments, **options)

    return with_plugins


def is_loaded(name: str) -> bool:
    """Whether the user has loaded a plug-in of this name."""
    return any(name in source.objects for source in _sources.get())


def find(name: str) -> Plugin:
    """The loaded plug-in of this name."""
    holders = [source for source in _sources.get() if name in source.objects]
    if not holders:
        raise _not_loaded(name)
    source = holders[0]
    target = source.objects[name]
    for other in holders[1:]:
        if source.file and other.file and source.file != other.file and other.objects[name] is not target:
            raise PluginError(f"{source.file[0]} and {other.file[0]} both define '{name}'. Rename one of them.")
    if name not in source.found:
        current = fingerprint(target)
        source.found[name] = Plugin(name, target, _fingerprint_before_running.get(current, current))
    return source.found[name]


def _not_loaded(name: str) -> PluginError:
    if _sources.get():
        names = [loaded for source in _sources.get() for loaded in source.objects]
        return PluginError(f"The protocol names an {unknown('plug-in', name, names)}")
    return PluginError(
        f"The plug-in '{name}' is not loaded. Add --plugin FILE.py with the file that defines it, "
        f'or plugins={{"{name}": ...}} in Python.'
    )


def with_loaded_plugins(jobs: Iterator[Callable[[], Result]]) -> Iterator[Callable[[], Result]]:
    """The same jobs, each of which takes the loaded plug-ins with it to another process.

    It raises at once, before any job is taken, if they can't be sent.
    """
    parcels = tuple(source.parcel for source in _sources.get())
    return (functools.partial(_run_in_worker, parcels, job) for job in jobs)


def _run_in_worker(parcels: tuple[tuple[str, bytes], ...], job: Callable[[], Result]) -> Result:
    reset_token = _sources.set(tuple(_unpacked(*parcel) for parcel in parcels))
    try:
        return job()
    finally:
        _sources.reset(reset_token)


@functools.lru_cache(maxsize=8)
def _unpacked(token: str, pickled: bytes) -> _Source:
    """Each worker loads a source once, since a model can be slow to load."""
    import cloudpickle

    return _Source(cloudpickle.loads(pickled)(), token=token)


def _travels_by_value(module: object) -> bool:
    return type(module) is ModuleType and is_users_module(module) and sys.modules.get(module.__name__) is module


def _read(plugins: Plugins | None) -> list[_Source]:
    if not plugins:
        return []
    if isinstance(plugins, Mapping):
        return [_Source(dict(plugins))]
    paths = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    if not isinstance(paths, Sequence) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError('Give plugins as {"name": object}, or as the paths of Python files.')
    return [_read_file(path) for path in dict.fromkeys(Path(path).absolute() for path in paths)]


def _read_file(path: Path) -> _Source:
    if not path.is_file() or path.suffix.lower() != ".py":
        problem = "is not a Python file" if path.exists() else "does not exist"
        raise PluginError(f"The plug-in file {path} {problem}.")
    text = path.read_bytes()
    return _Source(_run_file(path, text), (path, text))


def _run_file(path: Path, text: bytes) -> dict[str, Any]:
    """Run a file as a module, and give the objects that it defines."""
    import_from(path.parent)
    module = ModuleType(f"_readerlab_plugin_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with _users_code(f"The plug-in file {path.name}"):
        try:
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        finally:
            note_imports(path.parent)
    return {name: value for name, value in vars(module).items() if _can_be_plugin(name, value)}


def _can_be_plugin(name: str, value: object) -> bool:
    return not name.startswith("_") and (callable(value) or hasattr(value, "fit") or hasattr(value, "predict"))


@contextmanager
def _users_code(subject: str) -> Iterator[None]:
    try:
        yield
    except (PluginError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"{subject} raised {type(error).__name__}: {error}{_users_line(error)}") from error


def _users_line(error: BaseException) -> str:
    """The last line of the user's own code that ran before an error."""
    place = ""
    for frame, line_number in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if is_users_file(file) and not frame.f_globals.get("__name__", "").startswith("readerlab."):
            line = traceback.FrameSummary(file, line_number, frame.f_code.co_name).line
            place = f"\n  {file}, line {line_number}: {line}"
    return place
