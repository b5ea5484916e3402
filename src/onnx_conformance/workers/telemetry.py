"""The variables by which backends are told not to report on their use."""

import os

# OpenVINO has no such variable, so its runner keeps it from importing the package that reports.
SWITCHES_OFF: dict[str, str] = {
    "ORT_DISABLE_TELEMETRY": "1",  # In every language. `disable_telemetry_events` is too late for the first event.
    "HF_HUB_DISABLE_TELEMETRY": "1",  # jax2onnx depends on Hugging Face's client.
    "ENABLE_RUNTIME_UPTIME_TELEMETRY": "0",  # For TPUs. TensorFlow and JAX set it to 1 unless it is set.
    "DO_NOT_TRACK": "1",  # The convention, for backends that we do not know.
}


def switch_off() -> None:
    """For this process and all that it starts. onnxruntime reads its variable once, so call this first."""
    os.environ.update(SWITCHES_OFF)
