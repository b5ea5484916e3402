"""ImageDecoder. The formats have their own standards, which Pillow implements."""

from __future__ import annotations

import io

import numpy as np

from onnx_conformance.errors import ExtraError
from onnx_conformance.oracle.accuracy import Bounded, unspecified, within
from onnx_conformance.oracle.meanings import Tensor, defines

_JPEG_STEPS = 3
"""JPEG lets each component be one step off, and blue is the luma plus 1.772 times a chroma."""


@defines("ImageDecoder")
def image_decoder(stream: Tensor, *, pixel_format: str) -> Tensor | Bounded:
    try:
        from PIL import Image
    except ImportError:
        raise ExtraError("ImageDecoder needs Pillow. Install the suite with its extra `images`.") from None

    is_gray, data = pixel_format == "Grayscale", stream.tobytes()
    try:
        image = Image.open(
            io.BytesIO(data), formats=["BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM"]
        )
        rgb = np.asarray(image.convert("RGB"))
    except (OSError, SyntaxError, ValueError):
        unspecified("the shape of the empty matrix that a corrupt stream gives")
        return np.empty((0, 0, 1 if is_gray else 3), np.uint8)
    unspecified("what becomes of transparency", image.has_transparency_data)
    unspecified("how other samples become 8-bit RGB", image.mode not in ("1", "L", "LA", "P", "RGB", "RGBA"))
    unspecified("the accuracy of this lossy format", _is_lossy(image.format, data))
    gray = np.asarray(image.convert("L"))[..., None]  # By the weights of ITU-R BT.601.
    pixels = {"RGB": rgb, "BGR": rgb[..., ::-1], "Grayscale": gray}[pixel_format]
    if image.format == "JPEG":
        return within(pixels.astype(np.float64), _JPEG_STEPS, "the accuracy that JPEG asks of a decoder")
    if is_gray and (rgb != rgb[..., :1]).any():
        return within(pixels.astype(np.float64), 1, "a weighted sum of the colours, rounded either way")
    return pixels


def _is_lossy(format_name: str | None, data: bytes) -> bool:
    if format_name == "JPEG2000":
        coding_style = data.find(b"\xff\x52", data.find(b"\xff\x4f\xff\x51"))
        return data[coding_style + 13] == 0  # The irreversible wavelet.
    return format_name == "WEBP" and b"VP8L" not in data
