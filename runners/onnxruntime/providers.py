"""Sessions of ONNX Runtime in which one execution provider, built in or a plug-in, runs every node."""

import importlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import cuda_devices
import onnxruntime as ort
from onnxruntime.datasets import get_example

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
NO_FALLBACK = "session.disable_cpu_ep_fallback"
Table = dict[str, Any]

# A provider may take a node, and state its limit only when it compiles or runs it.
REFUSALS = re.compile(
    r"[Uu]nsupported|not (yet )?(supported|implemented)|(doesn't|does not|only) support|Only .* are supported"
    r"|Provider type for \S+ node with name .* is not set"  # Neither it nor the CPU has a kernel.
    r"|Input tensor cannot be null or empty"  # WebGPU's reductions.
    r"|[Ii]nput element type must be|Expected a 3D, 4D or 5D tensor|Unknown activation function"  # OpenVINO.
    r"|must be divisible by the block size|must (be|have) static"
)
# These only sound like refusals: of a node that the provider made itself, and of an output that it never wrote.
FAULTS = re.compile(r"com\.intel\.ai\.OpenVINO-EP-subgraph|Unsupported OrtValue type")


def prepare(provider: str, plugin: str = "", device: str = "", **options: Any) -> dict[str, str]:
    """Raises unless the provider works. Returns what is known of the plug-in's release and of the device."""
    if provider == CPU and plugin:
        raise LookupError("`plugin` needs `provider` too, which is the name of the plug-in's provider")
    if provider == CPU:
        _session_options(options.get("optimize", True), options.get("session_options", {}))
        return {}
    if not plugin and provider not in (available := ort.get_available_providers()):
        raise LookupError(
            f"this build of onnxruntime has no {provider}, only {', '.join(available)}. "
            "Name another build's interpreter with --python, or a plug-in with the option `plugin`"
        )
    if not plugin and device:
        raise LookupError("`device` is for a plug-in. Other providers choose theirs by `provider_options`")
    if provider == CUDA and hasattr(ort, "preload_dlls"):
        ort.preload_dlls()  # It finds the libraries that pip installed.
    about = {}
    if plugin:
        chosen = _device(provider, plugin, device)
        about = {provider: chosen.ep_metadata.get("version", ""), "device": _name_of(chosen.device)}
    if provider == "WebGpuExecutionProvider":
        import vulkan_devices

        about["device"] = vulkan_devices.choose() or about.get("device", "")
    _require_loadable(provider=provider, plugin=plugin, device=device, **options)
    if provider == CUDA and not plugin:
        about = cuda_devices.describe()
    return {name: text for name, text in about.items() if text}


@cache
def _device(provider: str, plugin: str, wanted: str) -> Any:
    """`plugin` is a library's path, or a module with `get_library_path()`. `wanted` is a type or a position."""
    path = plugin if "/" in plugin else importlib.import_module(plugin).get_library_path()
    if not Path(path).is_file():
        raise LookupError(f"there is no plug-in {path}. Give a module's name, or an absolute path")
    ort.register_execution_provider_library(provider, path)
    offered = [each for each in ort.get_ep_devices() if each.ep_name == provider]
    for position, each in enumerate(offered):
        if wanted.upper() in ("", str(position), each.device.type.name):
            return each
    others = ", ".join(f"{each.ep_name} on {_name_of(each.device)}" for each in ort.get_ep_devices())
    raise LookupError(f"{provider} offers no {wanted or 'device'} on this machine, which has: {others}")


def _name_of(hardware: Any) -> str:
    return hardware.metadata.get("Description") or f"{hardware.vendor} {hardware.type.name}".strip()


def _require_loadable(provider: str, **options: Any) -> None:
    """A provider whose libraries are missing is only logged, and every model then looks like one that it refuses."""
    stderr = os.dup(2)
    with TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        ort.set_default_logger_severity(2)
        try:
            probe = _open(get_example("sigmoid.onnx"), {}, [], provider=provider, **options)
        finally:
            ort.set_default_logger_severity(4)
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        reason = log.read().decode(errors="replace")
    if provider not in probe.get_providers():
        raise ImportError(f"{provider} is in this build of onnxruntime, but could not be loaded. {reason}")


@contextmanager
def isolated(provider: str, plugin: str = "", **_: Any) -> Iterator[None]:
    """What goes wrong within it is not left on the device for a later case to be blamed for."""
    try:
        yield
    finally:
        if provider == CUDA and not plugin:
            cuda_devices.settle()


def session_of(model: bytes | str, provider: str, **options: Any) -> Any:
    if provider == CPU:
        return _open(model, {}, [], provider=provider, **options)
    entries = {NO_FALLBACK: "1", "session.record_ep_graph_assignment_info": "1"}
    session = _open(model, entries, [], provider=provider, **options)
    if session.get_providers()[0] != provider:
        raise ImportError(f"{provider} could not be loaded for this model")
    if not hasattr(session, "get_provider_graph_assignment_info"):  # Before 1.24.
        return session
    if not session.get_provider_graph_assignment_info():
        # The CPU's kernels have folded the whole model into constants, which says nothing of the provider.
        session = _open(model, entries, ["ConstantFolding"], provider=provider, **options)
    for part in session.get_provider_graph_assignment_info():
        if part.ep_name == CPU:  # Some releases enforce the setting in the main graph alone.
            raise NotImplementedError(f"{provider} leaves {part.get_nodes()[0].op_type} to the CPU")
    return session


def declines(error: Exception) -> bool:
    text = str(error)
    return bool(REFUSALS.search(text)) and not FAULTS.search(text)


def _open(
    model: bytes | str,
    entries: Table,
    disabled_optimizers: list[str],
    *,
    provider: str,
    optimize: bool,
    plugin: str = "",
    device: str = "",
    provider_options: Table | None = None,
    session_options: Table | None = None,
) -> Any:
    options = _session_options(optimize, session_options or {})
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    own = dict(_as_texts(provider_options or {}))
    if plugin:
        options.add_provider_for_devices([_device(provider, plugin, device)], own)
    providers = None if plugin else [(provider, own)]
    return ort.InferenceSession(
        model, options, providers, enable_fallback=0, disabled_optimizers=set(disabled_optimizers)
    )


def _session_options(optimize: bool, given: Table) -> Any:
    """A key with a dot is a configuration entry, and any other is an attribute of `SessionOptions`."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    for key, text in _as_texts(given):
        if key == NO_FALLBACK:
            raise ValueError(f"{key} cannot be set, since a node that falls back to the CPU is never a pass")
        if "." in key:
            options.add_session_config_entry(key, text)
        else:
            setattr(options, key, _attribute(options, key, text))
    return options


def _attribute(options: Any, key: str, text: str) -> Any:
    known = [name for name, member in vars(ort.SessionOptions).items() if isinstance(member, property)]
    if key not in known:
        raise ValueError(f"the session option {key!r} has no dot, and is none of {', '.join(known)}")
    default = getattr(options, key)
    switch = {"true": True, "false": False, "1": True, "0": False}
    choices = switch if isinstance(default, bool) else getattr(default, "__members__", {})
    if choices and text not in choices:
        raise ValueError(f"the session option {key!r} must be one of {', '.join(choices)}, not {text!r}")
    return choices[text] if choices else type(default)(text)


def _as_texts(table: Table, prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads a dotted key without quotes as tables within tables."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _as_texts(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(int(value) if isinstance(value, bool) else value)
