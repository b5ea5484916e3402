"""The program that a worker runs, in the runner's own environment: load the adapter, then answer requests.

Usage: child.py ADAPTER REQUESTS REPLIES, where the last two are file descriptors. It imports nothing of ours.
"""

from __future__ import annotations

import gc
import importlib.util
import os
import resource
import sys
from pathlib import Path
from typing import Any

_HERE = Path(__file__).absolute().parent
_MANY_MODULES = 20


def _import(name: str, path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _words(error: BaseException, *, of_cause: bool = False) -> str:
    """`of_cause` is for exporters, which wrap the cause of a failure in pages of advice."""
    chain = [error]
    while of_cause and chain[-1].__cause__ and chain[-1].__cause__ not in chain:
        chain.append(chain[-1].__cause__)
    outer = f"{type(error).__name__} from " * (len(chain) > 1)
    try:
        return f"{outer}{type(chain[-1]).__name__}: {chain[-1]}"
    except Exception:
        return type(error).__name__


def _start(path: Path, role: str, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    adapter = _import("onnx_conformance_adapter", path)
    for name in ("versions", {"transformer": "transform", "exporter": "export"}.get(role, "load")):
        if not callable(getattr(adapter, name, None)):
            raise AttributeError(f"{path.name} defines no function {name}()")
    if hasattr(adapter, "configure_adapter"):
        adapter.configure_adapter(**options)
    if role == "exporter":
        adapter = _import("onnx_conformance_exporting", _HERE / "exporting.py").Session(adapter)
    return adapter, {"versions": {str(name): str(version) for name, version in adapter.versions().items()}}


def _classify(adapter: Any, error: Exception, role: str) -> dict[str, Any]:
    try:
        if getattr(adapter, "passes_over", lambda _: False)(error):
            return {"outcome": "inapplicable"}
        if getattr(adapter, "excuses", lambda _: False)(error):
            outcome = "harness_error"
        elif getattr(adapter, "declines", lambda _: False)(error):
            outcome = "unsupported"
        else:
            outcome = "error"
    except Exception as own:
        return {
            "outcome": "harness_error",
            "message": f"the adapter could not classify an error: {_words(own)}",
        }
    message = _words(error, of_cause=role == "exporter")
    return {"outcome": outcome, "message": message, "environment": isinstance(error, ImportError)}


def _run(
    wire: Any, adapter: Any, options: dict[str, Any], request: dict[str, Any], data: list[bytes]
) -> bytes:
    buffers: list[bytes] = []
    outputs, changed = [], []
    if "path" not in request:
        run = adapter.load(data[0], **options)
    elif hasattr(adapter, "load_file"):
        run = adapter.load_file(request["path"], **options)
    else:
        return wire.pack({"outcome": "inapplicable"}, [])
    for forms in request["feeds"]:
        feeds = {name: wire.decode(form, data) for name, form in forms.items()}
        sent = {
            name: (feeds[name], data[form["buffer"]])
            for name, form in forms.items()
            if "buffer" in (form or ())
        }
        outputs.append(wire.encode(run(feeds), buffers))
        changed += [name for name, (tensor, original) in sent.items() if tensor.tobytes() != original]
    remarks = str(getattr(adapter, "remarks", str)())
    return wire.pack(
        {"outcome": "outputs", "outputs": outputs, "changed": changed, "message": remarks}, buffers
    )


def _transform(
    wire: Any, adapter: Any, options: dict[str, Any], _: dict[str, Any], data: list[bytes]
) -> bytes:
    model = adapter.transform(data[0], **options)
    if model is None:
        return wire.pack({"outcome": "inapplicable"}, [])
    if not isinstance(model, bytes):
        raise TypeError(f"transform() must return the model as bytes, not a {type(model).__name__}")
    return wire.pack({"outcome": "model"}, [model])


def _call(
    wire: Any, adapter: Any, options: dict[str, Any], request: dict[str, Any], data: list[bytes]
) -> bytes:
    if not hasattr(adapter, request["call"]):
        return wire.pack({"outcome": "inapplicable"}, [])
    buffers: list[bytes] = []
    result = getattr(adapter, request["call"])(*wire.decode(request["arguments"], data), **options)
    return wire.pack({"outcome": "outputs", "outputs": [wire.encode_data(result, buffers)]}, buffers)


def _answer(
    wire: Any, adapter: Any, hello: dict[str, Any], request: dict[str, Any], data: list[bytes]
) -> bytes:
    try:
        serve = _call if "call" in request else _transform if hello["role"] == "transformer" else _run
        return serve(wire, adapter, hello["options"], request, data)
    except wire.UnrepresentableError as error:
        return wire.pack({"outcome": "unrepresentable", "message": str(error)}, [])
    except Exception as error:
        return wire.pack(_classify(adapter, error, hello["role"]), [])
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic in a Rust extension is no Exception.
        return wire.pack({"outcome": "error", "message": _words(error)}, [])


def main() -> None:
    path = Path(sys.argv[1])
    requests, replies = os.fdopen(int(sys.argv[2]), "rb"), os.fdopen(int(sys.argv[3]), "wb")
    for pipe in (requests, replies):
        os.set_inheritable(pipe.fileno(), False)
    del sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != _HERE.resolve()]
    try:
        wire = _import("onnx_conformance_wire", _HERE / "wire.py")
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot import numpy: {error}")
    if path.parent != _HERE:
        sys.path.insert(0, str(path.parent))

    def read(size: int) -> bytes:
        data = requests.read(size)
        if len(data) < size:
            os._exit(0)
        return data

    def reply(frame: bytes) -> None:
        replies.write(frame)
        replies.flush()

    hello = wire.unpack(read)[0]
    try:
        adapter, versions = _start(path, hello["role"], hello["options"])
    except Exception as error:
        reply(wire.pack({"problem": _words(error)}, []))
        return
    reply(wire.pack(versions, []))
    # What was imported is no garbage. Looking through it again and again takes a third of some backends' time.
    while True:
        gc.freeze()
        imported = len(sys.modules)
        while len(sys.modules) < imported + _MANY_MODULES:
            reply(_answer(wire, adapter, hello, *wire.unpack(read)))
        gc.collect()


if __name__ == "__main__":
    main()
