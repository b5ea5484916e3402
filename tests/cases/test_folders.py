import numpy as np
import onnx
import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.errors import InputError
from onnx_conformance.judging.models import judge
from onnx_conformance.workers.worker import Reply


def make_folder(root, value, tolerances=None):
    folder = root / "nested" / "test_copy"
    (folder / "test_data_set_0").mkdir(parents=True)
    kind = {"f": "float", "i": "int64"}[value.dtype.kind]
    text = f'<ir_version: 7, opset_import: ["": 13]> g ({kind}[1] x) => ({kind}[1] y) {{ y = Identity(x) }}'
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    for name in ("input_0.pb", "output_0.pb"):
        onnx.save_tensor(onnx.numpy_helper.from_array(value), folder / "test_data_set_0" / name)
    if tolerances:
        (folder / "data.json").write_text(tolerances, encoding="utf-8-sig")
    return folder


def build(root):
    [ref] = Selection.of([], None, root).refs()
    return ref.build()


@pytest.mark.parametrize(
    ("expected", "actual", "tolerances", "status"),
    [
        (1000.0, 1000.9, None, "pass"),
        (1000.0, 1001.1, None, "wrong"),
        (1000.0, 1001.1, '{"rtol": 0.01}', "pass"),
        (0.0, 5e-8, None, "pass"),
        (0.0, 1e-39, '{"rtol": 0.1, "atol": 0}', "wrong"),
        (-0.0, 0.0, None, "pass"),
        (-0.0, 0.0, '{"rtol": 0, "atol": 0}', "wrong"),
        (np.nan, np.nan, None, "pass"),
        (1.0, np.nan, None, "wrong"),
        (np.inf, 3e38, None, "wrong"),
        (1.0, 7.0, '{"rtol": 0, "atol": Infinity}', "unspecified"),
        (2**60, 2**60 + 1, '{"rtol": 0.5, "atol": 9}', "wrong"),
    ],
)
def test_a_folder_is_judged_by_its_own_tolerances(tmp_path, expected, actual, tolerances, status):
    dtype = np.int64 if isinstance(expected, int) else np.float32
    make_folder(tmp_path, np.array([expected], dtype), tolerances)
    row = judge(build(tmp_path), Reply("outputs", outputs=[[np.array([actual], dtype)]]))
    assert (build(tmp_path).id, row.status) == ("cases/nested/test_copy", status)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("model.onnx", b"not a model"),
        ("model.onnx", b""),
        ("data.json", b"{rtol: 1}"),
        ("data.json", b'{"rtol": "small"}'),
        ("data.json", b"[]"),
        ("test_data_set_0/input_0.pb", b"\xff\xff"),
        ("test_data_set_0/output_0.pb", b""),
        ("test_data_set_0/input_1.pb", b""),
    ],
)
def test_a_broken_file_is_named(tmp_path, file, content):
    (make_folder(tmp_path, np.ones(1, np.float32)) / file).write_bytes(content)
    with pytest.raises(InputError, match=file):
        build(tmp_path)
