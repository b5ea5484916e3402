"""What `NAME==RELEASE` installs."""

import os
from zipfile import ZipFile

import pytest

pytestmark = pytest.mark.slow


def test_an_old_release_gets_the_onnx_of_its_day(cli):
    rows = cli.run("operators/Relu/v14/float32/basic", "--runner", "onnxslim==0.1.72")
    assert [row.status for row in rows.values()] == ["pass"]
    assert '"onnx": "1.19.1"' in cli("report", "out", "--format", "json").out


def test_an_old_onnx_beside_the_adapter_is_not_the_backends_error(cli):
    [row] = cli.run("operators/Cast/v21/float32/target/to:int4", "--runner", "opencv==4.9.0.80").values()
    assert row.status == "unsupported"


def publish(index, name, version, requires=""):
    """An empty wheel, in an index that is a folder."""
    (folder := index / name).mkdir(parents=True, exist_ok=True)
    with ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    links = [f'<a href="{path.name}">{path.name}</a>' for path in folder.glob("*.whl")]
    (folder / "index.html").write_text("\n".join(links))


def test_the_latest_torch_is_its_cpu_build_or_nothing(cli):
    index = cli.cwd / "index"
    for name in ("numpy", "onnx", "onnxscript", "onnxruntime", "expecttest", "cuda"):
        publish(index, name, "1.0")
    publish(index, "torch", "8.0+cpu")
    publish(index, "torch", "9.0", "Requires-Dist: cuda\n")
    cli.variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))
    }
    cli.variables |= {
        "ONNX_CONFORMANCE_CACHE": str(cli.cwd / "cache"),
        "PIP_CONFIG_FILE": os.devnull,
        "UV_INDEX_URL": index.as_uri(),
        "UV_NO_CACHE": "1",
        "UV_OFFLINE": "1",
    }
    assert "torch==9.0+cpu" in cli("runners", "install", "torch==latest", status=1).err

    publish(index, "torch", "9.0+cpu")
    cli("runners", "install", "torch==latest")
    installed = {path.stem for path in cli.cwd.glob("cache/environments/*/lib/*/site-packages/*.dist-info")}
    assert "torch-9.0+cpu" in installed
    assert "cuda-1.0" not in installed
