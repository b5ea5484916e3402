"""A misbehaving backend gets the right status on its own case, and the run goes on."""

import pytest

from onnx_conformance.cases.catalogue import Id
from onnx_conformance.execution.bench import close_workers, run_batch, start_all
from onnx_conformance.workers.runners import resolve

BEFORE, STRUCK, AFTER = (f"operators/{name}/v13/float32/basic" for name in ("Abs", "Neg", "Relu"))


def run(folder, cases=(BEFORE, STRUCK, AFTER), timeout=30):
    try:
        started_runners = start_all([resolve(str(folder))], timeout)
        return [row for _, row in run_batch([(Id(case), (0,)) for case in cases], started_runners, timeout)]
    finally:
        close_workers()


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("ctypes.string_at(0)", "crash", "SIGSEGV"),
        ("os._exit(0)", "crash", "exited with status 0"),
        ("sys.exit(3)", "crash", "exited with status 3"),
        ("print('out of luck', file=sys.stderr); os.abort()", "crash", "out of luck"),
        ("os.fork() or time.sleep(600); os._exit(1)", "crash", "exited with status 1"),
        ("os.killpg(0, signal.SIGKILL)", "crash", "SIGKILL"),
        ("os.write(1, b'x' * 50_000_000); os.write(2, b'x' * 50_000_000)", "pass", ""),
        ("assert sys.stdin.read() == ''", "pass", ""),
        ("input()", "error", "EOFError"),
        ("feeds['X'][...] = 0", "pass", "changed its input X in place"),
        ("feeds['X'][...] = 7; outputs = [-feeds['X']]", "wrong", "got -7"),
        ("outputs = []", "wrong", "Expected 1 output, got 0"),
        ("outputs *= 2", "wrong", "Expected 1 output, got 2"),
        ("outputs = None", "wrong", "Expected a list of outputs"),
        ("outputs = ['junk']", "wrong", "got a Python str"),
        ("outputs = [lambda: 0]", "wrong", "got a Python function"),
        ("outputs = [np.array([object()])]", "wrong", "object array"),
        ("outputs = []; outputs.append(outputs)", "wrong", "a sequence of 1"),
        ("outputs = [outputs[0].astype('float64')]", "wrong", "expected float32[3, 23], got float64[3, 23]"),
        ("outputs = [outputs[0][None]]", "wrong", "got float32[1, 3, 23]"),
        ("outputs = [outputs[0].astype('float16').astype('float32')]", "imprecise", "elements differ"),
        ("outputs = (np.asfortranarray(outputs[0]).astype('>f4'),)", "pass", ""),
        ("raise NotImplementedError('no Neg')", "unsupported", "no Neg"),
        ("raise ValueError('\\x1b[31mred\\x00 \\ud800')", "error", "ValueError: red"),
        ("import a_package_that_is_missing", "error", "a_package_that_is_missing"),
    ],
)
def test_a_fault_touches_only_its_own_case(faulty, fault, status, words):
    before, struck, after = run(faulty(fault))
    assert (before.status, struck.status, after.status) == ("pass", status, "pass")
    assert words in struck.message


@pytest.mark.parametrize("fault", ["ctypes.PyDLL(None).sleep(600)", "while True: os.write(2, b'x' * 999)"])
@pytest.mark.slow
def test_a_hang_is_a_timeout_even_if_it_holds_the_gil_or_keeps_printing(faulty, fault):
    assert [row.status for row in run(faulty(fault), timeout=3)] == ["pass", "timeout", "pass"]


@pytest.mark.parametrize(
    "fault",
    [
        "while True: hoard.append(b'x' * 20_000_000); time.sleep(0.005)",
        """os.system(f'{sys.executable} -c "import time; x = bytes([1]) * 500_000_000; time.sleep(20)"')""",
    ],
    ids=["itself", "its-compiler"],
)
def test_a_case_that_takes_too_much_memory_is_a_crash(faulty, monkeypatch, fault):
    monkeypatch.setenv("ONNX_CONFORMANCE_MEMORY_MB", "400")
    rows = run(faulty(fault))
    assert [row.status for row in rows] == ["pass", "crash", "pass"]
    assert "400 MB" in rows[1].message


def test_a_slow_leak_fails_no_case(faulty, monkeypatch):
    monkeypatch.setenv("ONNX_CONFORMANCE_MEMORY_MB", "400")
    rows = run(faulty("hoard.append(b'x' * 50_000_000); assert len(hoard) < 6"), [STRUCK] * 10)
    assert {(row.status, row.message) for row in rows} == {("pass", "")}


def test_a_case_is_not_blamed_for_a_process_that_an_earlier_one_spoiled(faulty):
    fault = "if hoard: os.abort()\nif b'Neg' in model: hoard.append(1)"
    after = run(faulty(fault, when="True"))[2]
    assert after.status == "pass"
    assert after.message.startswith("Flaky")


def test_a_crash_where_the_text_is_open_is_still_a_crash(faulty):
    [row] = run(
        faulty("os.abort()", when="b'Relu' in model"), ["operators/Relu/v13/float32/nonfinite/value:nan"]
    )
    assert (row.status, "NaN" in row.verdict.open_points) == ("crash", True)
    assert "SIGABRT" in row.message


def test_a_backend_that_crashes_on_everything_is_not_excused(faulty):
    assert {row.status for row in run(faulty("os.abort()", when="True"), [STRUCK])} == {"crash"}


@pytest.mark.parametrize("ending", ["", "os.abort()"])
def test_what_a_backend_writes_goes_with_its_worker(faulty, cli, ending):
    (temporary := cli.cwd / "temporary").mkdir()
    cli.variables["TMPDIR"] = str(temporary)
    folder = faulty(f"import tempfile; tempfile.mkstemp('.litter'); open('here.litter', 'w'); {ending}")
    [row] = cli.run(STRUCK, "--runner", folder).values()
    assert row.status == ("crash" if ending else "pass")
    assert list(cli.cwd.rglob("*.litter")) == []


def test_a_relative_search_path_still_means_the_users_folder(faulty, cli):
    (cli.cwd / "build").mkdir()
    (cli.cwd / "build/my_backend.py").touch()
    cli.variables["PYTHONPATH"] = "build"
    assert [row.status for row in cli.run(STRUCK, "--runner", faulty("import my_backend")).values()] == [
        "pass"
    ]


def test_a_message_names_files_without_the_folders_of_the_machine(faulty):
    fault = "raise ValueError(' '.join([np.__file__, signal.__file__, __file__, os.path.abspath('m.onnx')]))"
    [row] = run(faulty(fault), [STRUCK])
    assert row.message == "ValueError: numpy/__init__.py signal.py adapter.py m.onnx"


def test_a_message_names_a_file_without_the_backends_own_temporary_folder(faulty):
    fault = "import tempfile; raise ValueError(tempfile.mkdtemp(prefix='its_build_') + '/model.c')"
    [row] = run(faulty(fault), [STRUCK])
    assert row.message == "ValueError: model.c"


def test_a_message_names_the_suites_own_files_without_the_folder_of_its_clone(faulty):
    [row] = run(faulty("raise ValueError(sys._getframe(1).f_code.co_filename)"), [STRUCK])
    assert row.message == "ValueError: onnx_conformance/workers/child.py"
