"""What ONNX Runtime's errors mean, in its ordinary build and in that for training."""

REFUSALS = (
    "is not currently registered or supported",  # A type that the runtime does not have.
    "Current official support for domain",  # The opset gate.
    "Unsupported model IR version",
    "Invalid tensor data type",  # One that is newer than the release.
    "is not a registered function/op",
    "No Op registered for",
    "is deprecated in domain_version",
    "fallback to CPU EP has been explicitly disabled",
    # The limits that its kernels state.
    "Unsupported pooling size",
    "Unsupported kernel dimension",
    "Dilation not supported for AutoPadType",
    "Input X must be 4D",
    "Only 4-D or 5-D tensor is supported",
    "Only support GridSample Cubic mode",
    "Non per-tensor quantization is not supported",
    "zero point must be a scalar or 1D tensor of size 1",
    "should have no zero point or all zero points should be 0",
    "outermost 2 scale values being 1",
    "data type is not supported with Scatter",
    "Unsupported value attribute datatype",
    "does not support double yet",
    "(layout == 1) are not supported",
    "Training mode only supports spatial BN",
    "is only implemented for integers",
    "is not currently supported",
    "exclude_outside can be set to 1 when",
    "attn_mask must be 2D or 3D or 4D",
    "Batch size must be greater than 0",
    "sequence length must be greater than 0",
    "scale must be greater than 0 if specified",
    "is not defined for empty set with",
    "not implemented for CPU",
    "on CPU does not support",
    "CPU MoE only supports",
    "exceeds maximum allowed",
    "is only used for cast to",
    "Resize only supports mode",
    "Size of X.shape[axis:] must be at least 1",
)

# What the Python binding says of a map or an optional sequence that it cannot build, and a machine of what it lacks.
EXCUSES = (
    "cannot be linked to C type",
    "Size of dictionary is empty",
    "Unexpected input data type. Actual: ((map(",
    "The graph is missing type information needed to construct",
    "construct locale with name",
    "cuDNN is not available",
    "cuDNN is unavailable",
    "cuFFT is not available",
    "cuFFT is unavailable",
)


class BindingError(Exception):
    """The runtime has loaded the model, but its Python API cannot carry these values."""


class OptimizerError(Exception):
    """The runtime refuses a model that it runs without its optimizer."""


def declines(error: Exception) -> bool:
    if isinstance(error, OptimizerError):
        return False
    is_missing_kernel = isinstance(error, NotImplementedError) or type(error).__name__ == "NotImplemented"
    return is_missing_kernel or any(words in str(error) for words in REFUSALS)


def excuses(error: Exception) -> bool:
    return isinstance(error, BindingError) or any(words in str(error) for words in EXCUSES)
