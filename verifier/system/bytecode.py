"""Keeping Python from running the old bytecode of a file that was edited a moment ago.

Python trusts a cached file while its source has the same size and the same time in whole seconds. Here it is trusted
only if it was written after the source last changed, by a time that no program can set.
"""

import contextlib
import os
from collections import deque
from collections.abc import Iterable
from importlib.util import source_from_cache

MOST_ENTRIES = 20_000  # that are looked at below a folder, nearest first: it may also hold a data set
NOT_SEARCHED = ("site-packages", "dist-packages", "node_modules")


def drop_if_outdated(cached: str, source: str) -> bool:
    """False where an outdated file is still there."""
    try:
        if os.stat(cached).st_mtime_ns <= os.stat(source).st_ctime_ns:
            os.unlink(cached)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError:
        return False
    return True


def drop_outdated_below(folders: Iterable[str]) -> None:
    """For a command, whose imports cannot be watched."""
    waiting, left = deque(folders), MOST_ENTRIES
    while waiting and left > 0:
        with contextlib.suppress(OSError), os.scandir(folder := waiting.popleft()) as entries:
            for entry in entries:
                if (left := left - 1) < 0:
                    return
                if os.path.basename(folder) == "__pycache__":
                    with contextlib.suppress(ValueError):  # it is no file of Python's
                        drop_if_outdated(entry.path, source_from_cache(entry.path))
                elif entry.name == "__pycache__":
                    waiting.appendleft(entry.path)
                elif entry.name[0] != "." and entry.name not in NOT_SEARCHED and entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
