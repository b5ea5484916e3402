"""`onnxruntime.quantization` as a transformer's adapter. The suites take models from it, and it runs none."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
from onnxruntime import quantization
from onnxruntime.quantization.calibrate import TensorsData, save_tensors_data


def versions() -> dict[str, str]:
    """A digest of the source, since a development build has the number of the release that it will become."""
    sources = sorted(Path(quantization.__file__).parent.rglob("*.py"))
    return {"quantizer": hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]}


def transform(model: bytes, recipe: dict[str, Any]) -> bytes:
    """Statically if the recipe has the `ranges` that calibration would find, and otherwise dynamically."""
    proto = onnx.load_from_string(model)
    weights = {"weight_type": quantization.QuantType[recipe["weights"]], "per_channel": recipe["per_channel"]}
    with TemporaryDirectory() as folder:
        path, cache = Path(folder, "model.onnx"), Path(folder, "ranges.json")
        if "ranges" in recipe:
            ranges = {name: tuple(limits) for name, limits in recipe["ranges"].items()}
            save_tensors_data(TensorsData(quantization.CalibrationMethod.MinMax, ranges), cache)
            quantization.quantize_static(
                proto,
                path,
                quant_format=quantization.QuantFormat[recipe["format"]],
                op_types_to_quantize=recipe["operators"],
                activation_type=quantization.QuantType[recipe["activations"]],
                calibration_cache_path=cache,
                **weights,
            )
        else:
            quantization.quantize_dynamic(proto, path, **weights)
        return onnx.load(path).SerializeToString()
