"""From a TOML file or a dictionary to a checked protocol."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.text import read_text
from readerlab.core.types import PathLike
from readerlab.protocols.protocol import Protocol

ProtocolLike = Protocol | Mapping[str, Any] | str | os.PathLike[str]
"""Whatever `load_protocol` takes."""


def load_protocol(source: ProtocolLike, folder: PathLike | None = None) -> Protocol:
    """Read a protocol and check it.

    Parameters
    ----------
    source : path, mapping or Protocol
        A TOML file, or a dictionary with the same keys. A protocol that is already loaded is returned as it is.
    folder : path, default: the current folder
        Where the file names in a dictionary start. Those in a TOML file start at that file's folder.

    Returns
    -------
    Protocol
        The study's settings, with every condition filled in. No image file has been read yet.

    Raises
    ------
    InputError
        If the file can't be read or the protocol has a mistake. The message names the key.

    Examples
    --------
    >>> protocol = load_protocol({"signal": {"sigma": 2}, "conditions": {"low": {"noise.sigma": 28.3}}})
    >>> protocol.conditions["low"].noise[0].sigma
    28.3
    """
    if isinstance(source, Protocol):
        return source
    if isinstance(source, Mapping):
        return Protocol.from_table(source, Path(folder or "."))

    path = Path(source)
    text = read_text(path, limits.PROTOCOL_BYTES)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid TOML. {error}") from None
    try:
        return Protocol.from_table(table, path.absolute().parent, text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
