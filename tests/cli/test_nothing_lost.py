"""The user's files and earlier results survive, and secrets and escape codes stay where they are."""

import gzip
import lzma
import resource
import subprocess
import sys

import pytest

from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict

ABS, NEG = (f"operators/{name}/v13/float32/basic" for name in ("Abs", "Neg"))
SECRET = "hunter2-hunter2"


def test_a_site_goes_only_into_what_is_empty_or_ours(cli, write_journal):
    write_journal([Row(ABS, Verdict(Status.PASS))])
    (theirs := cli.cwd / "site").mkdir()
    (theirs / "index.html").write_text("mine")
    assert "index.html" in cli("site", "run", "--out", "site", status=2).err
    assert "--no-site" in cli("run", ABS, "--out", ".", status=2).err
    assert [(path.name, path.read_text()) for path in theirs.iterdir()] == [("index.html", "mine")]


@pytest.mark.slow
def test_a_site_replaces_a_site_beside_a_hosts_files(cli, write_journal):
    write_journal([Row(ABS, Verdict(Status.PASS))])
    (cli.cwd / "pages/.git").mkdir(parents=True)
    for _ in range(2):
        cli("site", "run", "--out", "pages")
    assert (cli.cwd / "pages/index.html").exists()


@pytest.mark.slow
def test_overwrite_keeps_the_results_of_a_runner_that_does_not_start(cli, faulty):
    before = cli.run(ABS, "--runner", faulty("pass"))
    (cli.cwd / "faulty/adapter.py").write_text("import a_missing_backend")
    assert cli.run(ABS, "--runner", "./faulty", "--overwrite", status=1) == before


@pytest.mark.slow
def test_overwrite_replaces_the_shards_of_an_earlier_run_and_keeps_those_of_its_own(cli, write_journal):
    for shard in ("1/3", "2/2"):
        write_journal(
            [Row(f"cases/old-{shard[0]}", Verdict(Status.WRONG))], "onnxruntime", "out", shard=shard
        )
    write_journal([Row("cases/theirs", Verdict(Status.PASS))], "onnxruntime.backend", "out")
    for shard in ("1/2", "2/2"):
        rows = cli.run(ABS, NEG, "--runner", "onnxruntime", "--overwrite", "--shard", shard)
    assert {case for case, _ in rows} == {ABS, NEG, "cases/theirs"}


@pytest.mark.slow
def test_a_users_own_json_lines_are_neither_read_nor_replaced(cli):
    (out := cli.cwd / "out").mkdir()
    theirs = {
        "events.jsonl": b'{"format": 1}\n',
        "reference.jsonl": b"[1]\n",
        "data.json.xz": lzma.compress(b"{}"),
    }
    for name, content in theirs.items():
        (out / name).write_bytes(content)
    assert list(cli.run(ABS, "--runner", "onnxruntime")) == [(ABS, "onnxruntime")]
    assert (
        "in the way" in cli("run", ABS, "--runner", "reference", "--out", "out", "--overwrite", status=2).err
    )
    assert {name: (out / name).read_bytes() for name in theirs} == theirs


def test_a_failed_write_is_a_message(cli):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    command = [
        sys.executable,
        "-B",
        "-m",
        "onnx_conformance",
        "run",
        "Abs",
        "--runner",
        "onnxruntime",
        "--out",
        "out",
    ]
    done = subprocess.run(command, cwd=cli.cwd, preexec_fn=small_files, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "File too large" in done.stderr


@pytest.mark.parametrize("modifier", ["", f":api_key={SECRET}-2"])
@pytest.mark.slow
def test_an_options_value_reaches_the_backend_and_no_result(cli, faulty, modifier):
    runner = faulty(f"assert KEY.startswith({SECRET[:6]!r}); raise ValueError(f'{{KEY}} was rejected')")
    with (runner / "runner.toml").open("a") as settings:
        settings.write(f'[options]\napi_key = "{SECRET}"\n')
    with (runner / "adapter.py").open("a") as adapter:
        adapter.write("load = lambda model, api_key, load=load: globals().update(KEY=api_key) or load(model)")
    [row] = cli.run(NEG, "--runner", f"./faulty{modifier}").values()
    assert row.message == "ValueError: … was rejected"
    cli("publish", "out", "--to", "published")
    [journal] = (cli.cwd / "out").glob("*.gz")
    stored = gzip.decompress(journal.read_bytes()) + lzma.decompress(
        (cli.cwd / "published/snapshot.json.xz").read_bytes()
    )
    assert SECRET not in f"{journal.name} {stored.decode()}"

    (runner / "runner.toml").write_text((runner / "runner.toml").read_text().replace(SECRET, "another"))
    cli(
        "run",
        NEG,
        "--runner",
        f"./faulty{modifier}",
        "--out",
        "out",
        "--resume",
        "--no-site",
        status=0 if modifier else 2,
    )


@pytest.mark.slow
def test_no_escape_code_reaches_the_terminal(cli, write_journal):
    evil = "\x1b]0;title\x07\x1b[2J\x9b1m"
    row = Row(f"cases/{evil}", Verdict(Status.WRONG, evil), evil)
    write_journal([row], f"r{evil}", versions={"r": evil})
    write_journal([Row(row.case, Verdict(Status.PASS))], folder="old")
    outputs = [
        cli("report", "run"),
        cli("report", "run", "--format", "csv"),
        cli("diff", "old", "run", status=1),
        cli("report", evil, status=2),
    ]
    assert not {"\x1b", "\x07", "\x9b"} & set("".join(said.out + said.err for said in outputs))
