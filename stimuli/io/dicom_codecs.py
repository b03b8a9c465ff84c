"""A pydicom plugin that decodes the JPEG family with imagecodecs. pydicom then corrects signs and unused bits.

pydicom's own plugins either can't read 12-bit JPEG (GDCM and Pillow) or are under the GPL (pylibjpeg-libjpeg).
"""

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner

_CODECS = (
    dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg_decode")
    | dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode")
    | dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode")
)
_END_OF_IMAGE = b"\xff\xd9"
_TRAILING_BYTES = 16


def is_available(transfer_syntax: uid.UID) -> bool:
    """Whether this plugin decodes a transfer syntax."""
    return transfer_syntax in _CODECS


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytes:
    """One frame's pixels, with their layout told to pydicom."""
    is_jpeg = runner.transfer_syntax in uid.JPEGTransferSyntaxes
    if is_jpeg and _END_OF_IMAGE not in encoded.rstrip(b"\0")[-_TRAILING_BYTES:]:
        raise ValueError("a frame ends early")  # libjpeg would fill the rest with grey.
    pixels = getattr(imagecodecs, _CODECS[runner.transfer_syntax])(encoded)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
        runner.set_option("photometric_interpretation", "RGB")
    return pixels.tobytes()
