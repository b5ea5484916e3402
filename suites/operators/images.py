"""ImageDecoder. The streams are written here, because an encoder's bytes change from release to release."""

import base64
import struct
import zlib
from collections.abc import Callable

import numpy as np

from onnx_conformance.cases import Call, Draw, Op, call, grid
from onnx_conformance.spec.types import Array

LOSSLESS = {
    "webp": "UklGRkQAAABXRUJQVlA4TDcAAAAvAkAAAC9AJmCZ67JxyYIw2zg1ln6P5dS0bcCmuOQNk475j5abAOA/AArZRoBD9/oc"
    "w0X0P9YTAA==",
    "jpeg2000": "AAAADGpQICANCocKAAAAFGZ0eXBqcDIgAAAAAGpwMiAAAAAtanAyaAAAABZpaGRyAAAAAgAAAAMAAwcHAAAAAAAP"
    "Y29scgEAAAAAABAAAACfanAyY/9P/1EALwAAAAAAAwAAAAIAAAAAAAAAAAAAAAMAAAACAAAAAAAAAAAAAwcBAQcBAQcB"
    "Af9SAAwAAAABAAEEBAAB/1wAB0BASEhQ/2QABQABeP+QAAoAAAAAAEQAAf+Tx9QGCWhXw+cIC6//f8fUCAv6/3/H2gM/"
    "ADj8AEAEAvI2BM/ABj7QMAQCZ2+h9QHPzAQIf18H/9k=",
}
"""Two rows of three RGB pixels, whose i-th sample is 37 i modulo 256."""


def png(pixels: Array, palette: Array | None = None) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = pixels.shape
    colour_type = {1: 0, 3: 2, 4: 6}[channels] if palette is None else 3
    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    stored = b"\x78\x01\x01" + struct.pack("<HH", len(rows), len(rows) ^ 0xFFFF) + rows
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0))
        + (b"" if palette is None else chunk(b"PLTE", palette.tobytes()))
        + chunk(b"IDAT", stored + struct.pack(">I", zlib.adler32(rows)))
        + chunk(b"IEND", b"")
    )


def bmp(pixels: Array) -> bytes:
    """Rows go from the bottom up, in BGR, each padded to four bytes."""
    height, width, _ = pixels.shape
    rows = b"".join(row.tobytes() + bytes(-3 * width % 4) for row in pixels[::-1, :, ::-1])
    info = struct.pack("<IiiHHIIiiII", 40, width, height, 1, 24, 0, len(rows), 0, 0, 0, 0)
    return struct.pack("<2sIII", b"BM", 54 + len(rows), 0, 54) + info + rows


def pnm(pixels: Array) -> bytes:
    height, width, channels = pixels.shape
    return b"P%d\n%d %d\n255\n" % (5 if channels == 1 else 6, width, height) + pixels.tobytes()


def tiff(pixels: Array) -> bytes:
    """After the header come the bits of each sample at 8, the resolution at 14 and one strip at 22."""
    height, width, _ = pixels.shape
    strip = pixels.tobytes() + bytes(pixels.size % 2)
    shorts = {256: width, 257: height, 259: 1, 262: 2, 273: 22, 277: 3, 278: height, 279: pixels.size}
    fields = [(tag, 3, 1, n) for tag, n in shorts.items()] + [
        (258, 3, 3, 8),
        (282, 5, 1, 14),
        (283, 5, 1, 14),
    ]
    directory = b"".join(struct.pack("<HHII", *field) for field in sorted(fields))
    header = struct.pack("<2sHI3H2I", b"II", 42, 22 + len(strip), 8, 8, 8, 72, 1)
    return header + strip + struct.pack("<H", len(fields)) + directory + bytes(4)


def jpeg(planes: list[Array]) -> bytes:
    """A baseline JPEG of flat blocks. The planes give each block's Y, and its Cb and Cr if there is colour."""

    def segment(marker: int, data: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data

    units = planes[-1].shape
    sampling = [(plane.shape[0] // units[0], plane.shape[1] // units[1]) for plane in planes]
    bits, previous = "", [128] * len(planes)
    for row, column in np.ndindex(units):
        for i, (down, across) in enumerate(sampling):
            for level in (
                planes[i].reshape(units[0], down, units[1], across)[row, :, column].flatten().tolist()
            ):
                step, previous[i] = level - previous[i], level
                size = abs(step).bit_length()
                # Four bits of size, the step with a negative one complemented, and the end of the block.
                bits += f"{size:04b}" + (f"{(step - (step < 0)) % 2**size:0{size}b}" if size else "") + "0"
    bits += "1" * (-len(bits) % 8)
    frame = struct.pack(">BHHB", 8, *(8 * n for n in planes[0].shape), len(planes))
    frame += b"".join(bytes([i, 16 * across + down, 0]) for i, (down, across) in enumerate(sampling, 1))
    scan = bytes([len(planes)]) + b"".join(bytes([i + 1, 0]) for i in range(len(planes))) + bytes([0, 63, 0])
    return (
        b"\xff\xd8"
        + segment(0xE0, b"JFIF\0" + struct.pack(">BBBHHBB", 1, 1, 0, 1, 1, 0, 0))
        + segment(0xDB, bytes([0] + [8] * 64))
        + segment(0xC0, frame)
        + segment(0xC4, bytes([0x00, 0, 0, 0, 12, *[0] * 12, *range(12)]))
        + segment(0xC4, bytes([0x10, 1, *[0] * 15, 0]))
        + segment(0xDA, scan)
        + int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
        + b"\xff\xd9"
    )


def decoding(stream: bytes, pixel_format: str | None = None) -> Call:
    return call(np.frombuffer(stream, np.uint8).copy(), pixel_format=pixel_format)


Encoder = Callable[[Array], bytes]
image_decoder = Op("ImageDecoder")


@image_decoder.cases(
    grid(encode={"png": png, "bmp": bmp, "ppm": pnm, "tiff": tiff}, pixel_format=[None, "BGR", "RGB"])
)
def formats(draw: Draw, encode: Encoder, pixel_format: str | None) -> Call:
    """The output is height by width by channel, from the top row down, in the order of `pixel_format`."""
    return decoding(encode(draw.wide((4, 5, 3))), pixel_format)


@image_decoder.cases(grid(stream=LOSSLESS))
def compressed(draw: Draw, stream: str) -> Call:
    """Lossless WebP and JPEG 2000 give back their pixels exactly."""
    return decoding(base64.b64decode(stream))


@image_decoder.cases(grid(encode={"png": png, "pgm": pnm}, pixel_format=["Grayscale", "RGB", "BGR"]))
def gray(draw: Draw, encode: Encoder, pixel_format: str) -> Call:
    """`pixel_format` gives the number of channels, whatever the file has."""
    return decoding(encode(draw.wide((4, 5, 1))), pixel_format)


@image_decoder.cases()
def palette(draw: Draw) -> Call:
    """An indexed image gives its colours, not its indices."""
    return decoding(png(draw.integers((4, 5, 1), 0, 5), draw.wide((6, 3))))


@image_decoder.cases(grid(luma={"444": (2, 2), "422": (2, 4), "420": (4, 4)}))
def chroma(draw: Draw, luma: tuple[int, int]) -> Call:
    """A JPEG's subsampled chroma is interpolated linearly, not repeated."""
    return decoding(jpeg([draw.integers(luma, 110, 145), *draw.integers((2, 2, 2), 78, 178)]))


@image_decoder.cases()
def gray_jpeg(draw: Draw) -> Call:
    """A JPEG of one component gives one channel."""
    return decoding(jpeg([draw.wide((2, 3))]), "Grayscale")


@image_decoder.cases(grid(change=["to-gray", "transparent"]))
def conversions(draw: Draw, change: str) -> Call:
    """Gray is 0.299 of red, 0.587 of green and 0.114 of blue. An image may have an alpha channel."""
    if change == "to-gray":
        return decoding(png(draw.wide((2, 2, 3))), "Grayscale")
    return decoding(png(draw.wide((2, 2, 4))))


@image_decoder.cases()
def corrupt(draw: Draw) -> Call:
    """A stream that cannot be decoded gives an empty matrix."""
    return decoding(b"not an image")
