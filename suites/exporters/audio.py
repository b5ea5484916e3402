"""Audio front ends: the short-time Fourier transform and its inverse, mel spectrograms and cepstra."""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .writing import function, group, inputs

_REQUIREMENT = "The model gives the front end's answers, with the framework's own window, padding and scale."
_FIXED = inputs("normal(2, 96)")
_ANY_LENGTH = inputs("normal(2, 96)", "normal(3, 136)", "normal(1, 64)")

_TORCH = "z = torch.stft(x, 32, 8, {}, return_complex=True)\n"
_HANN = _TORCH.format("window=torch.hann_window(32)")
_TF = "z = tf.signal.stft(x, {})\n"
_JAX = "z = jax.scipy.signal.stft(x, nperseg=32, noverlap=24)[2]\n"
_TF_PARTS = "return tf.math.real(z), tf.math.imag(z)"
_TF_MEL = "mel = tf.abs(z) ** 2 @ tf.signal.linear_to_mel_weight_matrix(5, 17, 8000, 100.0, 3800.0)\n"
# PyTorch and JAX have no mel filters of their own.
_BANK = """edges = 700 * (10 ** (np.linspace(150, 2100, 7) / 2595) - 1)
bank = np.stack([np.interp(np.linspace(0, 4000, 17), edges[i : i + 3], [0, 1, 0]) for i in range(5)]).astype(T)


"""
_SPECTRA = {
    "torch": f"{_HANN}return z.abs()",
    "tensorflow": f"{_TF.format('32, 8')}return tf.abs(z)",
    "jax": f"{_JAX}return jnp.abs(z)",
}
_BODIES = {
    "stft/output:parts": {
        "torch": f"{_HANN}return z.real, z.imag",
        "tensorflow": _TF.format("32, 8") + _TF_PARTS,
        "jax": f"{_JAX}return jnp.real(z), jnp.imag(z)",
    },
    "stft/output:magnitude": _SPECTRA,
    "stft/output:pairs": {
        "torch": "return torch.stft(x, 32, 8, window=torch.hann_window(32), return_complex=False)"
    },
    "stft/window:short": {
        "torch": _TORCH.format("24, torch.hann_window(24), center=False") + "return z.real, z.imag",
        "tensorflow": _TF.format("24, 8, 32") + _TF_PARTS,
    },
    "stft/normalized:true": {
        "torch": _TORCH.format("window=torch.ones(32), normalized=True") + "return z.abs()"
    },
    "stft/pad_end:true": {"tensorflow": _TF.format("32, 12, pad_end=True") + "return tf.abs(z)"},
    "istft": {
        "torch": f"{_HANN}return torch.istft(z, 32, 8, window=torch.hann_window(32))",
        "tensorflow": _TF.format("32, 8") + "return tf.signal.inverse_stft(z, 32, 8)",
    },
    "mel_spectrogram": {
        "torch": f"{_HANN}return torch.log(torch.from_numpy(bank) @ z.abs() ** 2 + 1e-6)",
        "tensorflow": f"{_TF.format('32, 8')}{_TF_MEL}return tf.math.log(mel + 1e-6)",
        "jax": f"{_JAX}return jnp.log(bank @ jnp.abs(z) ** 2 + 1e-6)",
    },
    "mfcc": {
        "tensorflow": f"{_TF.format('32, 8')}{_TF_MEL}"
        "return tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-6))"
    },
}
_KERAS = """x = keras.Input((96,))
program = keras.Model(x, keras.layers.MelSpectrogram(32, 8, sampling_rate=8000, num_mel_bins=5)(x))
"""


def _sources(bodies: dict[str, str], data: str) -> dict[str, str]:
    return {key: _BANK * ("bank" in body) + function(key, "x", body) + data for key, body in bodies.items()}


@group("Audio")
def audio() -> Iterator[Script]:
    for name, bodies in _BODIES.items():
        yield Script(name, _REQUIREMENT, _sources(bodies, _FIXED))
    yield Script("stft/length:dynamic", _REQUIREMENT, _sources(_SPECTRA, _ANY_LENGTH))
    yield Script("MelSpectrogram", _REQUIREMENT, {"tensorflow": _KERAS + _FIXED})
