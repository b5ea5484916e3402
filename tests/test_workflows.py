"""GitHub's workflows: what their jobs may touch, and the script that guards the history, on a remote of our own."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
NIGHTLY, CI = (
    yaml.safe_load((ROOT / f".github/workflows/{name}.yml").read_text()) for name in ("nightly", "ci")
)
# The first major version of each whose action.yml says node24, or uses only what does.
PAST_NODE_20 = {
    "actions/cache": 5,
    "actions/checkout": 5,
    "actions/setup-python": 6,
    "actions/upload-artifact": 6,
    "actions/download-artifact": 7,
    "actions/upload-pages-artifact": 5,
    "actions/deploy-pages": 5,
}


def test_no_action_runs_on_node_20():
    texts = [path.read_text() for path in ROOT.glob(".github/**/*.yml")]
    used = re.findall(r"uses: (\S+)@v?(\S+)", "".join(texts))
    assert used
    assert [action for action, version in used if int(version) < PAST_NODE_20[action]] == []


def test_a_job_that_may_write_takes_only_journals_from_the_others():
    writers = [job for job in NIGHTLY["jobs"].values() if "write" in job["permissions"].values()]
    assert NIGHTLY["jobs"]["run"] not in writers
    steps = [step for job in writers for step in job["steps"]]
    assert not [step for step in steps if "cache" in str(step)]
    downloads = [step["with"] for step in steps if "download-artifact" in step.get("uses", "")]
    assert [(options.get("pattern"), options["path"]) for options in downloads] == [("journal-*", "night")]


def test_the_history_is_fetched_and_pushed_by_steps_that_stop_the_job_if_they_fail():
    steps = NIGHTLY["jobs"]["publish"]["steps"]
    assert not [step for step in steps if step.keys() & {"if", "continue-on-error"}]
    commands = [" ".join(step["run"].split()[:2]) for step in steps if "published" in step.get("run", "")]
    assert commands[0] == ".github/results-branch fetch"
    assert commands[-1] == ".github/results-branch push"


def test_the_nightly_has_the_compiler_of_the_published_results():
    job = NIGHTLY["jobs"]["run"]
    compilers = {
        runner["name"]: runner["cc"] for runner in job["strategy"]["matrix"]["runner"] if "cc" in runner
    }
    manual = " ".join((ROOT / "docs/runners.md").read_text().split())
    version, flags = re.search(r'are from clang (\d+), the latter with `CC="clang (.*?)"`', manual).groups()
    assert compilers == {"tinygrad": f"clang-{version}", "emx-onnx-cgen": f"clang-{version} {flags}"}
    [step] = [step for step in job["steps"] if "matrix.runner.cc" in str(step.get("env"))]
    assert f"clang-{version} libclang-rt-{version}-dev" in step["run"]
    assert "CC=" in step["run"]


def test_the_jobs_run_every_part_of_the_script():
    parts = set(re.findall(r"(?m)^(\w+)\) tests=", (ROOT / ".ci/run").read_text()))
    assert CI["jobs"]["quick"]["steps"][-1]["run"] == "bash .ci/run quick"
    assert {"all", "quick", *CI["jobs"]["slow"]["strategy"]["matrix"]["part"]} == parts


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


class Job:
    """A fresh checkout, as each night's job has."""

    def __init__(self, origin, name):
        self.folder = origin.parent / name
        git(origin.parent, "clone", "--depth", 1, origin.as_uri(), name)
        self.history = self.folder / "published/history.json"

    def succeeds(self, action):
        command = [ROOT / ".github/results-branch", action, "published"]
        return subprocess.run(command, cwd=self.folder, check=False).returncode == 0

    def publishes(self, words):
        self.history.write_text(f"{self.history.read_text()} {words}")
        return self.succeeds("push")


@pytest.fixture
def origin(tmp_path):
    """After its first night."""
    (origin := tmp_path / "origin").joinpath("reports").mkdir(parents=True)
    (origin / "reports/history.json").write_text("released")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(origin, *arguments)
    first = Job(origin, "first")
    assert first.succeeds("fetch")
    assert first.publishes("monday")
    return origin


def test_each_night_adds_to_the_history_in_a_branch_of_one_commit(origin):
    job = Job(origin, "second")
    assert job.succeeds("fetch")
    assert job.publishes("tuesday")
    assert git(origin, "show", "results:history.json") == "released monday tuesday"
    assert git(origin, "ls-tree", "--name-only", "results") == "history.json\n"
    assert git(origin, "rev-list", "--count", "results") == "1\n"


def test_a_remote_that_does_not_answer_is_not_taken_for_a_first_night(origin):
    job = Job(origin, "second")
    away = origin.rename(origin.with_name("away"))
    assert not job.succeeds("fetch")
    assert not job.history.exists()
    away.rename(origin)
    job.history.write_text("released")
    assert not job.publishes("tuesday")
    assert git(origin, "show", "results:history.json") == "released monday"


def test_a_night_does_not_replace_what_it_has_not_read(origin):
    slow, quick = Job(origin, "slow"), Job(origin, "quick")
    assert slow.succeeds("fetch")
    assert quick.succeeds("fetch")
    assert quick.publishes("tuesday")
    assert not slow.publishes("late")
    assert git(origin, "show", "results:history.json") == "released monday tuesday"
