"""Exporters in the commands that backends use, with the runner that `runners new` writes."""

import subprocess
import sys

import pytest

from onnx_conformance.cases.case import frameworks_of
from onnx_conformance.cases.catalogue import Selection, find
from onnx_conformance.diagnosis.exporter_scripts import reproducer
from onnx_conformance.errors import InputError
from onnx_conformance.results.journal import read_journal
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.templates import write_runner

ADD = "exporters/ArrayApi/v18/float32/add/values:ordinary"
SQRT = "exporters/ArrayApi/v18/float32/sqrt/values:ordinary"
DENSE = "exporters/Keras/v18/float32/Dense/basic"
RELU = "operators/Relu/v14/float32/basic"


@pytest.fixture
def tracer(tmp_path):
    write_runner(tmp_path / "tracer", "exporter")
    return tmp_path / "tracer"


@pytest.mark.slow
def test_each_runner_plans_only_the_cases_of_its_role_and_frameworks(cli, tracer):
    rows = cli.run(ADD, SQRT, DENSE, RELU, "--profile", "core", "--runner", tracer, "--runner", "reference")
    statuses = {key: row.status for key, row in rows.items()}
    assert statuses == {(ADD, "tracer"): "pass", (SQRT, "tracer"): "unsupported", (RELU, "reference"): "pass"}
    plans = {header.runner: header.cases for header, _ in map(read_journal, cli.cwd.glob("out/*.jsonl.gz"))}
    assert plans == {"tracer": [SQRT, ADD], "reference": [RELU]}


def test_a_query_for_another_role_selects_nothing_but_a_typo_is_an_error(tracer):
    runners = [resolve(str(tracer))]
    assert Selection.of(["Relu/v14"], None).refs(runners) == []
    with pytest.raises(InputError, match="Did you mean 'Dense'"):
        Selection.of(["Densse"], None).refs(runners)


@pytest.mark.slow
def test_pytest_has_an_item_for_each_source_operation(pytester, tracer):
    selected = [f"--onnx-select={query}" for query in (ADD, SQRT, DENSE, RELU)]
    result = pytester.runpytest_subprocess("--onnx-runner", tracer, *selected)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*export: NotImplementedError: sqrt*"])


@pytest.mark.slow
def test_explain_shows_the_script_and_export_skips_it(cli):
    assert "return torch.add(x, y)" in cli("explain", ADD).out
    assert "Wrote 1 test folders" in cli("export", ADD, RELU, "--out", "folders").out


def test_the_doctor_finds_the_template_fit(cli, tracer):
    assert "pass: exporters/" in cli("runners", "doctor", tracer).out


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("", "must list its `frameworks`"),
        ('frameworks = ["toch"]', "Did you mean 'torch'"),
        ('frameworks = ["jax"]\nopsets = { least = 18 }', "must be a range"),
    ],
)
def test_an_exporters_settings_are_checked(tracer, settings, words):
    (tracer / "runner.toml").write_text(f'name = "x"\nrole = "exporter"\n{settings}\n')
    with pytest.raises(InputError, match=words):
        resolve(str(tracer))


def test_a_reproducer_fails_on_the_bug_and_passes_once_it_is_fixed(tmp_path, tracer):
    def reproduce():
        for name, content in reproducer(find(ADD).build(), resolve(str(tracer))).items():
            assert b"onnx_conformance" not in content
            (tmp_path / name).write_bytes(content)
        # Cached bytecode would hide an edit of the same length within the same second.
        command = [sys.executable, "-B", "repro.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert reproduce().returncode == 0
    adapter = tracer / "adapter.py"
    adapter.write_text(adapter.read_text().replace('"add": "Add"', '"add": "Sub"'))
    assert "Mismatched elements" in reproduce().stderr


@pytest.mark.slow
def test_the_profiles_have_their_sizes_and_every_script_is_python():
    core, full = (Selection.of(["exporters"], profile).refs() for profile in ("core", "full"))
    assert len(core) <= 1800
    assert len(full) >= 1500
    assert all(map(frameworks_of, full))
    for ref in core:
        for source in ref.build().sources.values():
            compile(source, ref.id, "exec")
