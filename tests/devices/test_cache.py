import os
import time

import pytest

from verifier.model.errors import VerifierError
from verifier.system import cache

DAY = 24 * 3600


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VERIFIER_CACHE", str(tmp_path))
    return tmp_path


def age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def keep(name, days):
    key = cache.digest(name)
    cache.remembered(key, lambda: bytes(1000))
    age(cache.cache_folder() / f"{key}.bin", days)
    return cache.cache_folder() / f"{key}.bin"


def trim_to(size, monkeypatch):
    monkeypatch.setenv(cache.LIMIT_VARIABLE, f"{size / 1e9:.9f}")
    age(cache.cache_folder() / "last-trimmed", 1)
    cache.trim()


def test_the_least_recently_used_go_first(folder, monkeypatch):
    old, middle, new = keep("old", 9), keep("middle", 5), keep("new", 2)
    cache.remembered(cache.digest("old"), pytest.fail)
    trim_to(2500, monkeypatch)
    assert [path.exists() for path in (old, middle, new)] == [True, False, True]


def test_neither_what_may_be_in_use_nor_a_strangers_file_goes(folder, monkeypatch):
    recent, theirs = keep("recent", 0.5), folder / "notes.txt"
    theirs.write_text("mine")
    age(theirs, 99)
    trim_to(0, monkeypatch)
    assert recent.exists() and theirs.exists()


def test_a_limit_that_is_no_number(folder, monkeypatch):
    monkeypatch.setenv(cache.LIMIT_VARIABLE, "5GB")
    with pytest.raises(VerifierError, match="number of gigabytes"):
        cache.trim()


def test_damaged_bytes_are_computed_again(folder):
    entry = keep("a", 0)
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.remembered(cache.digest("a"), lambda: b"anew") == b"anew"


def test_a_folder_is_built_once_and_again_if_it_is_damaged(folder):
    builds = []

    def built():
        return cache.built_folder("demo", cache.digest("k"), lambda at: builds.append((at / "lib").write_text("whole")))

    assert built() == built() and len(builds) == 1
    (built() / "lib").write_text("who")
    assert (built() / "lib").read_text() == "whole" and len(builds) == 2
