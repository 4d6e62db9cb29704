"""A new golden is written aside, and takes the old one's place only once it has passed: whole, or not at all."""

import contextlib
import fcntl
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

from verifier.model.errors import VerifierError
from verifier.model.wording import shown


class StagedFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._moves: dict[Path, Path] = {}  # from each new file to its place

    def file(self, name: str | Path, place: Path) -> Path:
        """Where to write the file that is to stand at `place`."""
        staged = self.folder / name
        staged.parent.mkdir(parents=True, exist_ok=True)
        staged.unlink(missing_ok=True)  # a link to the old one
        self._moves[staged] = Path(os.path.realpath(place))  # a link stays, and what it names is replaced
        return staged

    def _beside_their_places(self, cleanup: contextlib.ExitStack) -> Iterator[tuple[Path, Path | None, Path]]:
        """Each new file, a second name for the old one, and their place. Only this can run out of room."""
        for number, (staged, place) in enumerate(self._moves.items()):
            place.parent.mkdir(parents=True, exist_ok=True)
            new, old = (place.with_name(f".verifier-{os.getpid()}-{number}.{age}") for age in ("new", "old"))
            cleanup.callback(new.unlink, missing_ok=True)
            cleanup.callback(old.unlink, missing_ok=True)
            shutil.move(staged, new)
            if place.exists():
                shutil.copymode(place, new)
                try:
                    os.link(place, old)
                except OSError:
                    shutil.copy2(place, old)
            yield new, old if old.exists() else None, place

    def commit(self) -> None:
        with contextlib.ExitStack() as cleanup:
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
            cleanup.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            with contextlib.ExitStack() as undo:
                for new, old, place in list(self._beside_their_places(cleanup)):
                    os.replace(new, place)
                    undo.callback(os.replace, old, place) if old else undo.callback(place.unlink)
                undo.pop_all()


@contextlib.contextmanager
def staging(golden: Path) -> Iterator[StagedFiles]:
    """Parallel cases take turns, since each may change its own part of one file. Errors are put down to that file."""
    try:
        with contextlib.ExitStack() as stack:
            locked = None
            # The case that had the turn before may have made a nearer folder.
            while (nearest := next(filter(Path.is_dir, Path(os.path.realpath(golden)).parents))) != locked:
                descriptor, locked = os.open(nearest, os.O_RDONLY), nearest
                stack.callback(os.close, descriptor)
                with contextlib.suppress(OSError):  # not every file system has locks
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield StagedFiles(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".verifier-", dir=nearest))))
    except OSError as error:
        raise VerifierError(f"{shown(golden)} was not recorded: {error}") from None
    except VerifierError as error:
        raise error.within(f"{shown(golden)} was not recorded") from None
