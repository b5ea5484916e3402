import onnx
import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes a model that is given in ONNX's text syntax."""

    def save(graph, name="model.onnx", opset=18, imports=""):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}{imports}]> {graph}')
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    return save
