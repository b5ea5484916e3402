"""The cache of built cases gives what building gives, or nothing."""

import ast
import gzip
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest

import onnx_conformance
from onnx_conformance.cases import cache, fingerprint, keeping
from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import Id, Selection, is_on_request
from onnx_conformance.cases.suites import packages
from onnx_conformance.locations import shipped
from onnx_conformance.oracle import Answer
from onnx_conformance.oracle.arithmetic import NARROWER_ARITHMETICS, PRECISIONS

ENGINE = Path(onnx_conformance.__file__).parent
NEG = "operators/Neg/v13/float32/basic"


@pytest.fixture
def reopen(tmp_path, monkeypatch):
    """Turns the cache on, in a folder of the test's own. Each call stands for the start of another run."""
    monkeypatch.setattr(cache, "folder", lambda: tmp_path / "cases")
    monkeypatch.setattr(onnx_conformance, "IMPORTED_NS", time.time_ns())
    monkeypatch.setattr(cache.atexit, "register", lambda _: None)
    monkeypatch.delenv(cache.LIMIT)

    def start():
        if earlier := cache.opened():
            earlier.save()
        cache.opened.cache_clear()
        return cache.opened()

    cache.opened.cache_clear()
    yield start
    cache.opened.cache_clear()


@pytest.fixture
def builds(monkeypatch):
    """The ids of the cases that were really built."""
    ids, build = [], Id.build
    monkeypatch.setattr(Id, "build", lambda ref: ids.append(ref.id) or build(ref))
    return ids


def contents(value):
    """All that a judge can see of a case, down to the bits."""
    if isinstance(value, Answer):
        return contents([value.unspecified, *value.tightest_first(), value.outputs])
    if isinstance(value, Case):
        own = [getattr(value, field.name) for field in fields(value) if field.name != "lenient"]
        arithmetics = () if value.unspecified else (NARROWER_ARITHMETICS[0], PRECISIONS["bfloat16"])
        return contents([type(value), *own, *(value.lenient(0, a).probed() for a in arithmetics)])
    if is_dataclass(value) and not isinstance(value, type):
        return contents([getattr(value, field.name) for field in fields(value)])
    if isinstance(value, np.ndarray | np.generic):
        return (
            type(value),
            value.dtype,
            value.shape,
            value.tolist() if value.dtype == object else value.tobytes(),
        )
    if isinstance(value, dict):
        return dict, contents(list(value.items()))
    if isinstance(value, list | tuple):
        return type(value), [contents(item) for item in value]
    return "a function" if callable(value) and not isinstance(value, type) else (type(value), repr(value))


@pytest.mark.parametrize(
    "query",
    [
        NEG,
        "operators/Cast/v21/int4/source",
        "operators/StringConcat",
        "operators/SequenceInsert/seq-float32",
        "operators/Optional/optional-float32",
        "operators/ZipMap",
        "operators/DictVectorizer",
        "operators/Abs/v13/float32",
        "operators/RNN/v14/float32",
        "graphs/Gelu",
        "graphs/Add/dynamic_dimensions",
        "graphs/Initializers/external",
    ],
)
def test_a_kept_case_is_the_built_one_and_is_not_built_again(reopen, builds, query):
    refs = Selection.of([query], "core").refs()[:3]
    built = [contents(ref.build()) for ref in refs]
    assert [contents(keeping.built(ref)) for ref in refs] == built
    reopen()
    builds.clear()
    assert [contents(keeping.built(ref)) for ref in refs] == built
    assert not builds


@pytest.mark.parametrize("query", ["operators/RandomNormal/float32", "training/Relu"])
def test_a_case_that_is_more_than_data_is_built_each_time(reopen, builds, query):
    ref = Selection.of([query], "core").refs()[-1]
    keeping.built(ref)
    reopen()
    keeping.built(ref)
    assert builds == [ref.id] * 2


def test_bounds_that_no_earlier_run_needed_are_worked_out_then(reopen, builds):
    keeping.built(Id(NEG))
    reopen()
    case = keeping.built(Id(NEG))
    assert builds == [NEG]
    [result] = case.lenient(0, PRECISIONS["float16"]).plain
    assert result.value.tolist() == (-case.feeds[0]["X"].astype(np.float16)).tolist()


def test_a_kept_list_is_of_the_same_queries_and_profile_alone(reopen, monkeypatch):
    selections = [Selection.of([query], profile) for query in ("Neg", "Abs") for profile in ("smoke", "core")]
    listed = [selection.refs() for selection in selections]
    assert len({tuple(refs) for refs in listed}) == 4
    reopen()
    monkeypatch.setattr(Selection, "candidates", None)
    assert [selection.refs() for selection in selections] == listed


def change(statement):
    def apply(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return apply


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[data.index(Id(NEG).build().feeds[0]["X"].tobytes())] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(b"no database" * 1000),
        change("UPDATE entries SET content = NULL"),
        change(
            "UPDATE entries SET (checksum, content) = (SELECT checksum, content FROM entries ORDER BY name)"
        ),
        change("ALTER TABLE entries RENAME content TO other"),
    ],
)
def test_a_damaged_entry_is_built_and_kept_anew(reopen, builds, damage):
    keeping.built(Id(NEG.replace("Neg", "Abs")))
    right = contents(keeping.built(Id(NEG)))
    reopen()
    damage(*cache.sizes())
    builds.clear()
    for _ in range(3):
        reopen()
        builds.append("another run")
        assert contents(keeping.built(Id(NEG))) == right
    assert builds[:2] == ["another run", NEG]
    assert builds[-1] == "another run"


def test_a_file_of_another_fingerprint_gives_nothing_even_under_this_ones_name(reopen):
    own = fingerprint.fingerprint()
    other = cache.Cache(fingerprint.Fingerprint("other", own.state), 1 << 20)
    other.put("name", b"stale")
    other.save()
    (cache.folder() / "other.sqlite").rename(cache.folder() / f"{own.key}.sqlite")
    assert cache.opened().get("name") is None


def test_the_folder_stays_within_its_limit_and_loses_the_least_recently_used(reopen, monkeypatch):
    monkeypatch.setenv(cache.LIMIT, "1")
    cache.folder().mkdir()
    for age, name in enumerate(["new", "old", "oldest"]):
        (path := cache.folder() / f"{name}.sqlite").write_bytes(bytes(300_000))
        os.utime(path, (1000 - age, 1000 - age))
    store = cache.opened()
    left = []
    for number in range(5):
        store.put(str(number), bytes(300_000))
        store.save()
        assert sum(cache.sizes().values()) <= 1 << 20
        left.append([path.stem for path in cache.sizes()][1:])
    assert left == [["new", "old"], ["new"], [], [], []]
    assert [reopen().get(str(number)) is not None for number in range(5)] == [True] * 3 + [False] * 2


def test_a_full_disk_loses_no_entry(reopen):
    cache.opened().put("first", b"kept")
    store, limits = reopen(), resource.getrlimit(resource.RLIMIT_FSIZE)
    store.put("second", bytes(1 << 20))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        store.save()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (reopen().get("first"), reopen().get("second")) == (b"kept", None)


def test_a_folder_that_cannot_be_made_costs_only_time(reopen):
    cache.folder().write_text("in the way")
    assert keeping.built(Id(NEG)).id == NEG
    assert cache.opened() is None


@pytest.mark.skipif(os.geteuid() == 0, reason="root writes anywhere")
def test_a_folder_that_cannot_be_written_to_is_read(reopen):
    cache.opened().put("first", b"kept")
    reopen()
    for path in (*cache.sizes(), cache.folder()):
        path.chmod(0o500)
    reopen().put("second", b"lost")
    assert (reopen().get("first"), reopen().get("second")) == (b"kept", None)
    cache.folder().chmod(0o700)


def test_a_kill_in_the_middle_of_a_save_loses_no_entry(reopen):
    cache.opened().put("first", b"kept")
    reopen()
    script = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("DELETE FROM entries")
database.execute("INSERT INTO entries VALUES ('second', 0, zeroblob(9000000))")
os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", script, *cache.sizes()], check=False)
    assert sum(cache.sizes().values()) > 1 << 20
    assert (reopen().get("first"), reopen().get("second")) == (b"kept", None)


@pytest.fixture
def source(tmp_path, monkeypatch):
    """One more file that cases are made from."""
    path, files = tmp_path / "source.py", fingerprint._files
    path.write_text("1")
    monkeypatch.setattr(fingerprint, "_files", lambda: [*files(), ("source", str(path))])
    return path


def test_nothing_is_kept_or_read_by_a_process_that_is_older_than_its_source(reopen, source, monkeypatch):
    monkeypatch.setattr(onnx_conformance, "IMPORTED_NS", source.stat().st_ctime_ns - 1)
    assert cache.opened() is None


def test_nothing_is_kept_once_the_source_has_changed_under_a_run(reopen, source, monkeypatch):
    monkeypatch.setattr(onnx_conformance, "IMPORTED_NS", time.time_ns())
    store = cache.opened()
    store.put("before", b"kept")
    store.save()
    source.write_text("22")
    store.put("after", b"of either version")
    store.save()
    assert (store.get("before"), store.get("after")) == (b"kept", None)


def test_the_fingerprint_has_all_that_kept_cases_import():
    kept = [
        shipped("suites") / name for name in packages() if not is_on_request(name) and name != "exporters"
    ]
    imported = set()
    for folder in (*kept, *(ENGINE / name for name in ("cases", "oracle", "spec"))):
        for node in (node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    files = {Path(path) for _, path in fingerprint._files()}
    outside = {name for name in imported if name.partition(".")[0] not in sys.stdlib_module_names}
    for name in outside:
        library = next((own for own in fingerprint.LIBRARIES if f"{name}.".startswith(f"{own}.")), name)
        assert Path(fingerprint.find_spec(library).origin) in files, name


def journal(cli, out):
    [path] = (cli.cwd / out).glob("*.gz")
    return sorted(gzip.decompress(path.read_bytes()).splitlines()[1:])


@pytest.fixture
def caching(cli):
    """The command line with a cache of its own, which shares the runners' environments."""
    (cli.cwd / "cache").mkdir()
    (cli.cwd / "cache/environments").symlink_to(cache.cache_folder())
    cli.variables |= {"ONNX_CONFORMANCE_CACHE": str(cli.cwd / "cache"), cache.LIMIT: ""}
    return cli


@pytest.mark.slow
def test_journals_are_the_same_without_the_cache_while_two_runs_fill_it_and_from_it(caching, faulty):
    # Its answers are a little off, so that they are judged by the probes and by narrower arithmetics.
    runner = faulty("outputs = [y * y.dtype.type(1.001) for y in outputs]", "outputs[0].dtype.kind == 'f'")
    queries = [
        "Softmax/v13/float32",
        "graphs/Gelu",
        "operators/GRU/v14/float32",
        "--profile",
        "core",
        "--precision",
        "tf32",
    ]
    run = ["run", *queries, "--runner", runner, "--no-site", "--out"]
    both = [caching.start(*run, "one", "--jobs", "2"), caching.start(*run, "other")]
    assert [(process.communicate()[1], process.returncode) for process in both] == [("", 0)] * 2
    caching(*run, "again")
    assert caching("cache", "clear").out.startswith("Removed")
    caching.variables[cache.LIMIT] = "0"
    assert {"pass", "imprecise"} <= {row.status for row in caching.run(*run[1:-2], out="without").values()}
    assert not list((caching.cwd / "cache/cases").iterdir())
    assert [journal(caching, out) for out in ("one", "other", "again")] == [journal(caching, "without")] * 3


@pytest.mark.slow
def test_a_change_to_a_suite_or_the_oracle_shows_in_the_next_run(caching):
    copy = caching.cwd / "copy/onnx_conformance"
    shutil.copytree(ENGINE, copy)
    for name in ("suites", "runners"):
        shutil.copytree(shipped(name), copy / name, dirs_exist_ok=True)
    caching.variables["PYTHONPATH"] = str(copy.parent)

    def row():
        [found] = caching.run(NEG, "--runner", "onnxruntime", "--overwrite").values()
        return found

    def append(name, code):
        with (copy / name).open("a") as file:
            file.write(code)

    first = row()
    append("suites/operators/__init__.py", "import hashlib; hashlib.sha256 = hashlib.sha512\n")  # The seeds.
    redrawn = row()
    append(
        "oracle/evaluator.py", "plain = one_pass\none_pass = lambda m, f, t: plain(m, {'X': -f['X']}, t)\n"
    )
    assert (first.status, redrawn.status, row().status) == ("pass", "pass", "wrong")
    assert first.digest != redrawn.digest
    assert len(list((caching.cwd / "cache/cases").iterdir())) == 3


@pytest.mark.slow
def test_pytest_fills_the_cache_under_the_key_that_is_printed(caching):
    caching("pytest", "--onnx-runner", "onnxruntime", "--onnx-select", NEG)
    folder, key = (caching("cache", word).out.strip() for word in ("folder", "key"))
    with closing(sqlite3.connect(Path(folder, f"{key}.sqlite"))) as database:
        assert (NEG,) in database.execute("SELECT name FROM entries").fetchall()


@pytest.mark.slow
def test_another_packages_suite_is_part_of_the_key_and_its_cases_are_never_kept(caching):
    site = caching.cwd / "site"
    (site / "mine-1.dist-info").mkdir(parents=True)
    (site / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (site / "mine-1.dist-info/entry_points.txt").write_text("[onnx_conformance.suites]\nmine = mine\n")
    suite = '''
import os
from onnx_conformance.cases import Op, call

@Op("Neg").cases(since=13, types=["float32"], name=os.environ["SCENARIO"])
def sized(draw):
    """Its case is made from what no file shows."""
    return call(draw.tensor((int(os.environ["SIZE"]),)))
'''
    (site / "mine.py").write_text(suite)
    caching.variables["PYTHONPATH"] = str(site)
    seen = set()
    for scenario, size in (("one", "1"), ("one", "2"), ("other", "2")):
        caching.variables |= {"SCENARIO": scenario, "SIZE": size}
        [row] = caching.run("mine/Neg", "--runner", "onnxruntime", out=scenario + size).values()
        seen.add((row.scenario, row.digest))
    assert len(seen) == 3
    key = caching("cache", "key").out
    (site / "mine.py").write_text(f"{suite}# Edited.\n")
    assert caching("cache", "key").out != key
