"""`new`: a ready-made protocol to edit."""

import re
import secrets
from pathlib import Path

from readerlab.core.disk import write_whole
from readerlab.core.outputs import claim_file
from readerlab.core.types import PathLike
from readerlab.protocols.catalogue import ready_path


def new(name: str, out: PathLike | None = None) -> Path:
    """Write a ready-made protocol to edit.

    The copy gets a seed of its own, so that nobody meets the same images in two studies.

    Parameters
    ----------
    name : str
        One of the names that `ready_made` lists.
    out : path, optional
        The file to write, which must not exist. By default it is NAME.toml.

    Returns
    -------
    Path
        The file written.

    Examples
    --------
    >>> from readerlab import api
    >>> api.new("known-signal").name
    'known-signal.toml'
    """
    source = ready_path(name)
    path = claim_file(out or source.name)
    seed = f"seed = {secrets.randbelow(10**9)}"
    write_whole(path, re.sub(r"^seed = \d+", seed, source.read_text("utf-8"), flags=re.MULTILINE))
    return path
