"""What `check`, `compare` and `diagnose` cost.

python benchmarks/own_model.py OLD.onnx NEW.onnx [--polygraphy PROGRAM]
python benchmarks/own_model.py --gigabytes 5

The first is beside Polygraphy, which compares every tensor of the two models on onnxruntime. The second makes a
chain of matrix products with so much external data, and its float16 form, in a temporary folder.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from measuring import OURS, Cost, cost_of
from onnx import TensorProto, helper

from onnx_conformance.workers import telemetry

WIDTH = 4096


def write_chain(path: Path, layers: int, dtype: type[np.floating]) -> None:
    number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    matrix = np.random.default_rng(0).normal(0, WIDTH**-0.5, (WIDTH, WIDTH)).astype(np.float32).astype(dtype)
    ends = [helper.make_tensor_value_info(f"x{n}", number, [4, WIDTH]) for n in (0, layers)]
    graph = helper.make_graph([], "chain", ends[:1], ends[1:])
    with path.with_suffix(".bin").open("wb") as data:
        for layer in range(layers):
            tensor = graph.initializer.add(name=f"w{layer}", data_type=number, dims=matrix.shape)
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": Path(data.name).name, "offset": data.tell(), "length": matrix.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            data.write(np.roll(matrix, layer, 0).data)
            graph.node.append(helper.make_node("MatMul", [f"x{layer}", tensor.name], [f"p{layer}"]))
            graph.node.append(helper.make_node("Tanh", [f"p{layer}"], [f"x{layer + 1}"]))
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def polygraphy(program: str, old: Path, new: Path, folder: str) -> Cost:
    """It exits with 1 when a tensor is outside its default tolerance."""
    every_tensor = ("--onnxrt", "--onnx-outputs", "mark", "all")
    saving = ("--save-inputs", "inputs.json", "--save-outputs", "outputs.json")
    loading = ("--load-inputs", "inputs.json", "--load-outputs", "outputs.json")
    inputs = onnx.load(old).graph.input
    shapes = [f"{value.name}:{shape_of(value)}".replace(" ", "") for value in inputs]
    first = cost_of(program, "run", old, *every_tensor, "--input-shapes", *shapes, *saving, cwd=folder)
    second = cost_of(program, "run", new, *every_tensor, *loading, cwd=folder, may_fail=True)
    return Cost(
        first.seconds + second.seconds,
        first.cpu_seconds + second.cpu_seconds,
        max(first.megabytes, second.megabytes),
    )


def shape_of(value: onnx.ValueInfoProto) -> list[int]:
    """As our made-up inputs have it."""
    return [dim.dim_value or (16 if axis else 1) for axis, dim in enumerate(value.type.tensor_type.shape.dim)]


def show(name: str, cost: Cost) -> None:
    print(f"| {name} | {cost.cpu_seconds:.1f} | {cost.megabytes:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--polygraphy", default="polygraphy")
    parser.add_argument("--gigabytes", type=float)
    arguments = parser.parse_args()
    if len(arguments.models) != (0 if arguments.gigabytes else 2):
        parser.error("Give two models, or --gigabytes.")
    telemetry.switch_off()
    print("| Command | CPU seconds | MB |")
    with TemporaryDirectory() as folder:
        if arguments.gigabytes:
            old, new = Path(folder, "old.onnx"), Path(folder, "new.onnx")
            layers = round(arguments.gigabytes * 2**30 / (4 * WIDTH**2))
            write_chain(old, layers, np.float32)
            write_chain(new, layers, np.float16)
        else:
            old, new = (path.absolute() for path in arguments.models)
            show("Polygraphy", polygraphy(arguments.polygraphy, old, new, folder))
        show("compare", cost_of(*OURS, "compare", old, new))
        show("diagnose", cost_of(*OURS, "diagnose", old, "--runner", "onnxruntime"))
        show("check", cost_of(*OURS, "check", old, "--runner", "onnxruntime"))


if __name__ == "__main__":
    main()
