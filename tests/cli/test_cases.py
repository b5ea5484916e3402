import json
import subprocess
import sys

import onnx
import pytest


def test_help_does_not_import_the_engine():
    code = "import sys, onnx_conformance.cli; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "onnx", "pandas", "rich"} & set(modules.split())


def test_explain_shows_the_requirement_the_model_and_the_answer(cli):
    out = cli("explain", "operators/Mod/v13/int64/wide/fmod:0").out
    for part in (
        "Integers beyond 2^53 keep every bit.",
        "Mod <fmod: int = 0> (A, B)",
        "9007199254740993",
        "rule: exact",
    ):
        assert part in out


@pytest.mark.slow
def test_exported_folders_hold_valid_models_and_pass_when_run(cli):
    queries = ("operators/Exp/v13", "Cast/v21/int4", "Where/v16/string", "operators/Softmax/v11/float16")
    cli("export", *queries, "--out", "folders")
    about = {path.parent: json.loads(path.read_text()) for path in cli.cwd.glob("folders/*/case.json")}
    assert sorted(case["id"] for case in about.values()) == sorted(cli("list", *queries).out.split())
    for folder, case in about.items():
        onnx.checker.check_model(folder / "model.onnx", full_check=True)
        assert not (case["unspecified"] and (folder / "test_data_set_0/output_0.pb").exists())
    rows = cli.run("--cases", "folders", "--runner", "onnxruntime")
    assert {row.status for row in rows.values()} == {"pass", "unsupported"}
    assert "--overwrite" in cli("export", "Exp/v13", "--out", "folders", status=2).err


@pytest.mark.slow
def test_a_case_has_the_same_digest_in_every_process(cli):
    digests = []
    for seed in ("1", "2"):
        cli.variables["PYTHONHASHSEED"] = seed
        cli("export", "--out", seed)
        digests.append({path.parent.name: path.read_text() for path in cli.cwd.glob(f"{seed}/*/case.json")})
    assert digests[0]
    assert digests[0] == digests[1]
