"""Each operator's conditions in pairs, and each pattern in other spellings. `search.feeding` writes the list."""

from pathlib import Path

from onnx_conformance.cases.variations import declare_variations

declare_variations(Path(__file__).with_name("variations.txt"))
