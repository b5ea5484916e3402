"""The program that a worker runs, in the runner's own environment: load the adapter, then answer requests.

Usage: child.py ADAPTER REQUESTS REPLIES, where the last two are file descriptors. It imports nothing of ours.
"""

from __future__ import annotations

import importlib.util
import os
import resource
import sys
from pathlib import Path
from typing import Any


def _import(name: str, path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _words(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def _start(path: Path, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    adapter = _import("onnx_conformance_adapter", path)
    for name in ("versions", "load"):
        if not callable(getattr(adapter, name, None)):
            raise AttributeError(f"{path.name} defines no function {name}()")
    if hasattr(adapter, "prepare"):
        adapter.prepare(**options)
    return adapter, {"versions": {str(name): str(version) for name, version in adapter.versions().items()}}


def _classify(adapter: Any, error: Exception) -> dict[str, Any]:
    try:
        if getattr(adapter, "excuses", lambda _: False)(error):
            outcome = "harness_error"
        elif getattr(adapter, "declines", lambda _: False)(error):
            outcome = "unsupported"
        else:
            outcome = "harness_error" if isinstance(error, ImportError) else "error"
    except Exception as own:
        return {
            "outcome": "harness_error",
            "message": f"the adapter could not classify an error: {_words(own)}",
        }
    return {"outcome": outcome, "message": _words(error), "environment": isinstance(error, ImportError)}


def _answer(
    wire: Any, adapter: Any, options: dict[str, Any], request: dict[str, Any], data: list[bytes]
) -> bytes:
    buffers: list[bytes] = []
    outputs, changed = [], []
    try:
        run = adapter.load(data[0], **options)
        for forms in request["feeds"]:
            feeds = {name: wire.decode(form, data) for name, form in forms.items()}
            tensors = [
                (name, feeds[name], form["buffer"])
                for name, form in forms.items()
                if "buffer" in (form or ())
            ]
            outputs.append(wire.encode(run(feeds), buffers))
            changed += [name for name, tensor, index in tensors if tensor.tobytes() != data[index]]
    except wire.UnrepresentableError as error:
        return wire.pack({"outcome": "unrepresentable", "message": str(error)}, [])
    except Exception as error:
        return wire.pack(_classify(adapter, error), [])
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic in a Rust extension is no Exception.
        return wire.pack({"outcome": "error", "message": _words(error)}, [])
    return wire.pack({"outcome": "outputs", "outputs": outputs, "changed": changed}, buffers)


def main() -> None:
    path = Path(sys.argv[1])
    requests, replies = os.fdopen(int(sys.argv[2]), "rb"), os.fdopen(int(sys.argv[3]), "wb")
    for pipe in (requests, replies):
        os.set_inheritable(pipe.fileno(), False)
    del sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    here = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here.resolve()]
    wire = _import("onnx_conformance_wire", here / "wire.py")
    if path.parent != here:
        sys.path.insert(0, str(path.parent))

    def read(size: int) -> bytes:
        data = requests.read(size)
        if len(data) < size:
            os._exit(0)
        return data

    def reply(frame: bytes) -> None:
        replies.write(frame)
        replies.flush()

    options = wire.unpack(read)[0]["options"]
    try:
        adapter, hello = _start(path, options)
    except Exception as error:
        reply(wire.pack({"problem": _words(error)}, []))
        return
    reply(wire.pack(hello, []))
    while True:
        reply(_answer(wire, adapter, options, *wire.unpack(read)))


if __name__ == "__main__":
    main()
