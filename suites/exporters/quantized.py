"""Quantized models, in the frameworks that have them.

A framework's integer kernels round their biases and products in their own way, so where a program's last step is
to dequantize, its script gives the `step` by which the model may differ.
"""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .writing import function, group, inputs

_REQUIREMENT = (
    "The model gives the quantized program's answers, not those of the floats that it was made from."
)
_X = "normal(3, 4) * 3"

_STATIC = """from torch.ao import quantization
{inputs}layers = trained(nn.Sequential(quantization.QuantStub(), {layers}, quantization.DeQuantStub()))
{fusion}# A reduced range keeps the products from saturating on processors without VNNI.
activations = quantization.MinMaxObserver.with_args(reduce_range=True)
layers.qconfig = quantization.QConfig(activations, quantization.{weights})
prepared = quantization.prepare(layers)
for arguments in inputs:
    prepared(*native(arguments))
program = quantization.convert(prepared)
step = float(program[1].scale)
"""
_WEIGHTS = {"tensor": "default_weight_observer", "channel": "default_per_channel_weight_observer"}
_LAYERS = {
    "Linear": ("normal(3, 6)", "nn.Linear(6, 4)", []),
    "LinearReLU": ("normal(3, 6)", "nn.Linear(6, 4), nn.ReLU()", [["1", "2"]]),
    "Conv2d": ("normal(2, 3, 6, 6)", "nn.Conv2d(3, 4, 3)", []),
    "ConvBnReLU2d": (
        "normal(2, 3, 6, 6)",
        "nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU()",
        [["1", "2", "3"]],
    ),
}
_CHANNELS = "torch.tensor([0.125, 0.25, 0.03125]), torch.tensor([0, 3, -2], dtype=torch.int32)"
_FAKE = "return tf.quantization.fake_quant_with_min_max_args(x, -4.0, 3.96875, {})"
_BODIES = {
    "fake_quantize/per:tensor": {
        "torch": "return torch.fake_quantize_per_tensor_affine(x, 0.03125, 128, 0, 255)",
        "tensorflow": _FAKE.format("num_bits=8"),
    },
    "fake_quantize/bits:4": {
        "torch": "return torch.fake_quantize_per_tensor_affine(x, 0.5, 0, -8, 7)",
        "tensorflow": _FAKE.format("num_bits=4"),
    },
    "fake_quantize/range:narrow": {
        "torch": "return torch.fake_quantize_per_tensor_affine(x, 0.03125, 0, -127, 127)",
        "tensorflow": _FAKE.format("narrow_range=True"),
    },
    "fake_quantize/per:channel": {
        "torch": f"return torch.fake_quantize_per_channel_affine(x, {_CHANNELS}, 0, -128, 127)",
        "tensorflow": (
            "return tf.quantization.fake_quant_with_min_max_vars_per_channel(x, [-1.0] * 4, [1.0, 2.0, 3.0, 4.0])"
        ),
    },
    "quantize_and_dequantize": {
        "torch": "return torch.quantize_per_tensor(x, 0.03125, 100, torch.quint8).dequantize()",
        "tensorflow": "return tf.quantization.quantize_and_dequantize_v2(x, -4.0, 3.96875, range_given=True)",
    },
    "decomposed": {
        "torch": (
            "arguments = 0.03125, 3, -128, 127, torch.int8\n"
            "whole = torch.ops.quantized_decomposed.quantize_per_tensor(x, *arguments)\n"
            "return whole, torch.ops.quantized_decomposed.dequantize_per_tensor(whole, *arguments)"
        ),
    },
}
_DECOMPOSED = "import torch.ao.quantization.fx._decomposed\n"
_KERAS = """x = keras.Input((4,))
program = trained(keras.Model(x, keras.layers.Dense(3)(x)))
program.quantize("{}")
"""
_DYNAMIC = "program = torch.ao.quantization.quantize_dynamic(trained(nn.Sequential(nn.Linear(4, 3))))\n"


@group("Quantized")
def quantized() -> Iterator[Script]:
    for name, (arguments, layers, fused) in _LAYERS.items():
        for per, weights in _WEIGHTS.items():
            fusion = f"layers = quantization.fuse_modules(layers, {fused})\n" * bool(fused)
            source = _STATIC.format(inputs=inputs(arguments), layers=layers, fusion=fusion, weights=weights)
            yield Script(f"{name}/static:per_{per}", _REQUIREMENT, {"torch": source})
    yield Script("Linear/dynamic:true", _REQUIREMENT, {"torch": _DYNAMIC + inputs(_X)})
    for name, bodies in _BODIES.items():
        imports = _DECOMPOSED * (name == "decomposed")
        sources = {key: imports + function(key, "x", body) + inputs(_X) for key, body in bodies.items()}
        yield Script(name, _REQUIREMENT, sources)
    for mode in ("int8", "int4"):
        yield Script(f"Dense/mode:{mode}", _REQUIREMENT, {"tensorflow": _KERAS.format(mode) + inputs(_X)})
