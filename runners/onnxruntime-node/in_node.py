"""Runs a model on one of ONNX Runtime's JavaScript packages. Node.js must be able to `require` it."""

import json
import subprocess
from typing import Any

import numpy as np

PROGRAM = """
const [name, provider, path] = process.argv.slice(1), ort = require(name);
const ARRAYS = { float32: Float32Array, float64: Float64Array, float16: Uint16Array, bool: Uint8Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array };
const feeds = JSON.parse(require("fs").readFileSync(0)).map(([input, type, dims, hex]) =>
  [input, new ort.Tensor(type, new ARRAYS[type](Uint8Array.from(Buffer.from(hex, "hex")).buffer), dims)]);
ort.env.wasm.numThreads = 1;
const model = provider === "wasm" ? require("fs").readFileSync(path) : path;
ort.InferenceSession.create(model, { executionProviders: [provider] }).then(async (session) => {
  const outputs = await session.run(Object.fromEntries(feeds));
  console.log(JSON.stringify(session.outputNames.map((output) => outputs[output]).map(({ type, dims, data }) =>
    [type, dims, Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("hex")])));
});
"""


def session_in_node(path: str, package: str, provider: str) -> Any:
    def run(feeds: dict[str, Any]) -> list[Any]:
        given = json.dumps([[name, x.dtype.name, x.shape, x.tobytes().hex()] for name, x in feeds.items()])
        answer = subprocess.check_output(
            ["node", "-e", PROGRAM, package, provider, path], input=given.encode()
        )
        return [
            np.frombuffer(bytes.fromhex(data), kind).reshape(dims) for kind, dims, data in json.loads(answer)
        ]

    return run
