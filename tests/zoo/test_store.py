import os
import signal
import time
from multiprocessing import get_context

import numpy as np
import pytest

from onnx_conformance.suites.zoo import store


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_CONFORMANCE_CACHE", str(tmp_path))


def started(make):
    process = get_context("fork").Process(target=store.kept, args=("name", make))
    process.start()
    return process


def test_a_record_is_made_once():
    store.kept("name", lambda: {"model": b"\0", "inputs": [np.arange(3, dtype=np.float16)]})
    again = store.kept("name", lambda: pytest.fail("made anew"))
    assert again["model"] == b"\0"
    np.testing.assert_array_equal(again["inputs"][0], np.arange(3, dtype=np.float16), strict=True)


def test_a_second_process_waits_for_the_first(tmp_path):
    def slowly():
        (tmp_path / "begun").touch()
        time.sleep(0.3)
        return {"by": "first"}

    first = started(slowly)
    while not (tmp_path / "begun").exists():
        time.sleep(0.01)
    assert store.kept("name", lambda: {"by": "second"}) == {"by": "first"}
    first.join()


def test_a_killed_process_leaves_nothing_in_the_way():
    started(lambda: os.kill(os.getpid(), signal.SIGKILL)).join()
    assert store.kept("name", lambda: {"by": "second"}) == {"by": "second"}


@pytest.mark.parametrize("length", [0, 20])
def test_a_damaged_record_is_made_anew(length):
    store.kept("name", lambda: {"model": bytes(range(200))})
    path = store.folder() / "name"
    path.write_bytes(path.read_bytes()[:length])
    assert store.kept("name", lambda: {"model": b"new"}) == {"model": b"new"}
