import io
import json

import numpy as np
import pytest

from onnx_conformance.spec.types import DTYPES
from onnx_conformance.workers import wire


def round_trip(value):
    buffers = []
    header, data = wire.unpack(io.BytesIO(wire.pack({"value": wire.encode(value, buffers)}, buffers)).read)
    return wire.decode(header["value"], data)


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 1)])
@pytest.mark.parametrize("name", sorted(DTYPES.keys() - {"string"}))
def test_every_type_crosses_bit_for_bit(name, shape):
    tensor = np.ones(shape).astype(DTYPES[name])
    back = round_trip(tensor)
    assert (back.dtype, back.shape, back.tobytes()) == (tensor.dtype, shape, tensor.tobytes())
    assert back.flags.writeable


def test_strings_sequences_optionals_and_maps_cross():
    strings, nothing, mapping = round_trip([np.array([["é", ""]]), None, {1: np.float32(0.5)}])
    assert (strings.dtype, strings.tolist(), nothing, mapping) == (object, [["é", ""]], None, {1: 0.5})


def test_a_map_of_special_values_is_json_that_any_language_reads():
    special = {'"Infinity\\': np.inf, "Infinity": -np.inf, "NaN": np.nan}
    frame = wire.pack({"value": wire.encode(special, [])}, [])
    json.loads(frame[12:], parse_constant=pytest.fail)
    np.testing.assert_equal(round_trip(special), special)


def test_a_call_carries_bytes_scalars_and_nested_dicts():
    buffers = []
    form = wire.encode_data([b"\xff", {"rate": 0.5, 3: [np.float64(2), None, "x"]}], buffers)
    header, data = wire.unpack(io.BytesIO(wire.pack({"form": form}, buffers)).read)
    model, record = wire.decode(header["form"], data)
    assert (model, record["rate"], record[3][1:]) == (b"\xff", 0.5, [None, "x"])
    assert (record[3][0].dtype, record[3][0].shape) == (np.float64, ())
