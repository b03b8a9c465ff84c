"""Sizes past which input is refused before any work is done. Each lies well above real use."""

from pathlib import Path

from readerlab.core.errors import InputError

IMAGE_SIDE = 8192
"""Mammograms with 50 µm pixels are about 6,000 high."""
TRIALS = 1_000_000
ALTERNATIVES = 9
CONDITIONS = 1000
READERS = 1000
LUMPS = 100_000
CHANNELS = 500
NAME_CHARACTERS = 120
EXPRESSION_CHARACTERS = 1000
EXPRESSION_DEPTH = 100
PROTOCOL_BYTES = 1_000_000
TABLE_BYTES = 500_000_000
TABLE_COLUMNS = 2000
PIXELS_IN_MEMORY = 2**30


def require_file(path: Path, most_bytes: int) -> None:
    """Refuse a missing or oversized file without reading it."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    size = path.stat().st_size
    if size > most_bytes:
        raise InputError(f"{path} holds {size / 1e6:,.1f} MB, past the limit of {most_bytes / 1e6:,.0f} MB.")
