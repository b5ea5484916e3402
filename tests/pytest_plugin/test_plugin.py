"""The plugin as a converter's maintainer meets it: in their own repository, with no test file."""

import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

BACKEND = """
from pathlib import Path
import onnxruntime.backend

def prepare(model, device):
    if model.graph.node[0].op_type in (Path(__file__).parents[1] / "refused").read_text().split():
        raise NotImplementedError("not yet")
    return onnxruntime.backend.prepare(model, device)
"""
SELECTION = ("--onnx-select", "operators/Abs/v13/float32", "--onnx-select", "operators/Neg/v13/float32")
FILE = "onnx-expectations.toml"


@pytest.fixture
def theirs(pytester):
    pytester.mkpydir("their").joinpath("backend.py").write_text(BACKEND)

    def run(*arguments, refused="Neg"):
        (pytester.path / "refused").write_text(refused)
        return pytester.runpytest_subprocess("--onnx-backend", "their.backend", *SELECTION, *arguments)

    return run


@pytest.mark.slow
def test_a_failure_shows_the_case_and_the_usual_options_work(theirs, pytester):
    pytester.makepyfile(test_their_own="def test_own(): assert False")
    result = theirs("--junitxml", "junit.xml")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        ["unsupported  operators/Neg/v13/float32/basic  on their.backend*", "*not yet"]
    )
    tests = {
        case.get("name"): len(case)
        for case in ElementTree.parse(pytester.path / "junit.xml").iter("testcase")
    }
    assert tests == {
        "operators/Abs/v13/float32[their.backend]": 0,
        "operators/Neg/v13/float32[their.backend]": 1,
    }
    theirs("--lf").assert_outcomes(failed=1)
    theirs("-k", "Abs and float32").assert_outcomes(passed=1, deselected=1)
    theirs("-x", refused="Abs Neg").assert_outcomes(failed=1)


@pytest.mark.slow
def test_options_in_an_ini_file_add_to_the_projects_own_tests(pytester):
    pytester.makepyfile(test_their_own="def test_own(): pass")
    pytester.makeini("[pytest]\naddopts = --onnx-runner onnxruntime --onnx-select operators/Abs/v13/float32")
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


@pytest.mark.slow
def test_recorded_failures_are_green_until_something_changes(theirs, pytester):
    assert theirs("--onnx-update-expectations", "-n", "2").ret == 0
    file = pytester.path / FILE
    assert tomllib.loads(file.read_text()) == {
        "format": 1,
        "their.backend": {"operators/Neg/v13/float32": "unsupported"},
    }
    theirs("-n", "2").assert_outcomes(passed=2, xfailed=1)

    file.write_text(file.read_text() + '"Neg/string" = "error"\n')
    result = theirs(refused="Abs")
    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines(
        [f"*{kind}*--onnx-update-expectations*" for kind in ("new failure", "unexpected pass", "stale entry")]
    )


@pytest.mark.slow
def test_a_backend_that_cannot_be_imported_is_one_error(theirs, pytester):
    (pytester.path / "their/backend.py").write_text("import a_missing_package")
    result = theirs("--onnx-update-expectations")
    result.assert_outcomes(errors=1, skipped=1)
    result.stdout.fnmatch_lines(["harness_error: their.backend did not start*a_missing_package*"])
    assert not (pytester.path / FILE).exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--onnx-select", "Rleu"), "Did you mean 'Relu'"),
        (("--onnx-expectations", "absent.toml"), "absent.toml"),
    ],
)
def test_bad_input_is_a_usage_error(theirs, arguments, words):
    result = theirs(*arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert words in result.stderr.str()


def test_unasked_the_plugin_adds_nothing_and_imports_nothing_heavy(pytester):
    pytester.makepyfile(
        """
        import sys

        def test_light():
            assert "onnx_conformance.pytest_plugin" in sys.modules
            assert not {"numpy", "onnx", "pandas", "onnx_conformance.cases"} & set(sys.modules)
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


@pytest.mark.slow
def test_a_file_of_our_suites_runs_the_cases_that_it_declares(pytester, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    result = pytester.runpytest_subprocess("suites/operators/softmax.py", "-v", "-p", "no:cacheprovider")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*operators/Softmax/v13/float32[[]onnxruntime] PASSED*"])
    result.stdout.no_fnmatch_line("*operators/Abs/*")
