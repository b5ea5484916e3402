import pytest

from onnx_conformance.gates.files import ExpectationsFile


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "known.toml").write_bytes(text.encode())
        return ExpectationsFile.read(tmp_path / "known.toml")

    return read
