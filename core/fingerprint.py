"""A hash of a user's function or model, which changes whenever its answers could."""

import dis
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from pickle import PickleError
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_PLAIN = (type(None), bool, int, float, complex, str, bytes)


def fingerprint(target: object) -> str:
    """Hash an object's code, and the functions, constants and weights that the code refers to.

    Installed libraries count by name only. Compiled code is hashed, not its file, which may have been edited since.
    """
    walk = _Walk()
    walk.add(target)
    return walk.digest.hexdigest()[:20]


def is_users_file(file: str | None) -> bool:
    """Whether code comes from the user's own file or notebook, rather than from an installed library."""
    if file is None or file.startswith("<frozen"):
        return False
    path = Path(file)
    is_installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return not is_installed and not path.is_relative_to(_STANDARD_LIBRARY)


def is_users_module(module: ModuleType) -> bool:
    """Whether a module is the user's own."""
    return not _is_ours(module.__name__) and is_users_file(getattr(module, "__file__", None))


def _is_ours(module_name: str | None) -> bool:
    return str(module_name).partition(".")[0] == "readerlab"


class _Walk:
    """Visits everything that an object refers to, and adds it to a hash."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        # The objects are kept, so that no two of them can have one id.
        self._visited: dict[int, tuple[int, object]] = {}

    def add(self, value: Any) -> None:
        if isinstance(value, _PLAIN):
            self.digest.update(f"{value!r};".encode())
        elif isinstance(value, tuple | frozenset | set):
            self._add_all(value if isinstance(value, tuple) else sorted(value, key=repr))
        elif id(value) in self._visited:
            self.add(self._visited[id(value)][0])
        else:
            self._visited[id(value)] = len(self._visited), value
            self._add_all(_contents(value))

    def _add_all(self, values: Any) -> None:
        self.digest.update(b"(")
        for value in values:
            self.add(value)
        self.digest.update(b")")


def _contents(value: Any) -> Iterator[Any]:
    """What an object's behaviour depends on."""
    if isinstance(value, list):
        yield from value
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest())
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
    elif isinstance(value, FunctionType):
        yield from _function_contents(value)
    elif isinstance(value, ModuleType):
        yield _public_members(value) if is_users_module(value) else value.__name__
    elif isinstance(value, type):
        yield from (value.__qualname__, value.__bases__, _users_members(value))
    elif isinstance(value, property):
        yield value.fget
    elif hasattr(value, "__wrapped__"):
        yield value.__wrapped__
    elif hasattr(value, "detach") and hasattr(value, "double"):
        yield value.detach().cpu().double().numpy()  # A PyTorch tensor, whose pickle holds its address.
    else:
        yield from _state(value)


def _function_contents(function: FunctionType) -> Iterator[Any]:
    # A library's decorator holds the user's function in its closure.
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    if not _is_users_function(function):
        yield from (function.__module__, function.__qualname__)
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    for instruction in _instructions(function.__code__):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield function.__globals__.get(instruction.argval)
        elif instruction.opname == "IMPORT_NAME" and instruction.argval:
            yield _users_sources(instruction.argval, set())


def _is_users_function(function: FunctionType) -> bool:
    return not _is_ours(function.__globals__.get("__name__")) and is_users_file(function.__code__.co_filename)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of a function, and of the functions within it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _users_sources(module_name: str, seen: set[str]) -> list[bytes]:
    """The text of the user's own module or package that a function imports as it runs, and of those that it imports."""
    package = module_name.partition(".")[0]
    if not package or package in seen or package == "__main__" or _is_ours(package):
        return []
    seen.add(package)
    texts = [file.read_bytes() for file in _users_files(package)]
    for text in texts.copy():
        with suppress(SyntaxError, ValueError):  # The import itself will report that, with its line.
            for instruction in _instructions(compile(text, package, "exec", dont_inherit=True)):
                if instruction.opname == "IMPORT_NAME":
                    texts += _users_sources(instruction.argval, seen)
    return texts


def _users_files(package: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    if spec is None:
        return []
    if spec.submodule_search_locations:
        folders = filter(is_users_file, spec.submodule_search_locations)
        return [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    return [Path(str(spec.origin))] if spec.has_location and is_users_file(spec.origin) else []


def _public_members(owner: object) -> dict[str, Any]:
    return {name: member for name, member in vars(owner).items() if not name.startswith("__")}


def _users_members(cls: type) -> dict[str, Any]:
    """The methods and constants of a class that the user wrote. A library's class has none that count."""
    methods = {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType) and _is_users_function(member)
    }
    # A notebook has no file, and a worker that was sent a class may lack its module.
    module = sys.modules.get(cls.__module__)
    is_users = methods or module is None or cls.__module__ == "__main__" or is_users_module(module)
    return _public_members(cls) | methods if is_users else {}


def _state(value: Any) -> Iterator[Any]:
    """An object's class and its state, as pickle would see them."""
    yield type(value)
    try:
        reduced = value.__reduce_ex__(4)
    except (TypeError, RuntimeError, PickleError):
        # A lock or an open file has no state that matters. A compiled PyTorch model has its weights.
        yield value.state_dict() if hasattr(value, "state_dict") else getattr(value, "__dict__", None)
        return
    for part in [reduced] if isinstance(reduced, str) else reduced:
        yield list(part) if isinstance(part, Iterator) else part
