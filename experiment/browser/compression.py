"""Lossless compression of large images, which a browser undoes by itself."""

from __future__ import annotations

import math
import zlib

import numpy as np

from readerlab.core.types import Array

SMALLEST_COMPRESSED = 2_000_000
"""Pixels. Smaller images arrive while the trial before is read, and are not worth the server's time."""
_LENGTH_STEPS = 16
_EMPTY_BLOCK = b"\x00\x00\x00\xff\xff"


def gzipped_planes(values: Array) -> bytes:
    """Every value's first byte, then every value's second, and so on, as gzip.

    Most planes of a scan are nearly constant, so coding only runs is both the quickest and the smallest. The result is
    padded to whole sixteenths of the plain size, so that the few pixels of a signal don't show in its length.
    """
    planes = np.ravel(values).view(np.uint8).reshape(-1, values.itemsize).T
    compressor = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS, memLevel=9, strategy=zlib.Z_RLE)
    parts = [compressor.compress(np.ascontiguousarray(plane).data) for plane in planes]
    parts.append(compressor.flush(zlib.Z_SYNC_FLUSH))
    length, step = sum(map(len, parts)), math.ceil(values.nbytes / _LENGTH_STEPS)
    padding = _EMPTY_BLOCK * (-length % step // len(_EMPTY_BLOCK))
    return b"".join([*parts, padding, compressor.flush()])
