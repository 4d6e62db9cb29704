"""Serves the stand-ins of any number of processes: it translates their kernels, and keeps their reports.

native/server.cpp is the other end. The server is never a thread of a process that launches kernels, since such a
process may hold the GIL while it waits. Run as a module, it serves one parent until its standard input closes.
"""

import contextlib
import json
import os
import socket
import struct
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO

from verifier import simulator
from verifier.model.errors import VerifierError, describe_bug
from verifier.model.findings import Acceptance, Kind, Level, with_accepted
from verifier.simulate import fatbin, libraries, places
from verifier.simulate.reports import Ledger, Page, ProblemKind, Taken
from verifier.simulator import cards, ptx
from verifier.system.cache import digest

Fields = list[bytes]
SIZE = struct.Struct("=Q")
CREDENTIALS = struct.Struct("=iII")  # process, user, group
NO_KERNEL_IMAGE, INVALID_PTX, NOT_SUPPORTED, UNKNOWN = 209, 218, 801, 999  # CUDA's codes


def _read_message(stream: BinaryIO) -> Fields:
    """Raises struct.error once the other end has gone."""
    (count,) = SIZE.unpack(stream.read(SIZE.size))
    sizes = struct.unpack(f"={count}Q", stream.read(count * SIZE.size))
    return [struct.unpack(f"{size}s", stream.read(size))[0] for size in sizes]


def _message(fields: Fields) -> bytes:
    return struct.pack(f"={len(fields) + 1}Q", len(fields), *map(len, fields)) + b"".join(fields)


def _words(fields: Sequence[bytes]) -> list[str]:
    return [field.decode(errors="replace") for field in fields]


@dataclass
class LoadedModule:
    module: simulator.Module
    is_too_new: bool  # for every card, so what the assembler rejects may still be right
    lock: threading.Lock = field(default_factory=threading.Lock)
    refusals: dict[str, simulator.SimulatorError] = field(default_factory=dict)  # a program may try again and again

    def image(self, kernel: str) -> bytes:
        with self.lock:
            if kernel not in self.refusals:
                try:
                    return self.module.image(kernel)
                except simulator.SimulatorError as error:
                    too_new = simulator.CannotRun(f"The simulator has no card as new as this code needs. {error}")
                    self.refusals[kernel] = (
                        too_new if self.is_too_new and isinstance(error, simulator.Rejected) else error
                    )
            raise self.refusals[kernel].with_traceback(None)


class Server:
    def __init__(self, card: cards.Card, toolchain: simulator.Toolchain, accept: Sequence[Acceptance] = ()) -> None:
        self.card, self.toolchain, self.accept = card, toolchain, accept
        self.modules: dict[bytes, LoadedModule] = {}
        self._ledgers: list[Ledger] = []

    def serve(self, listener: socket.socket) -> None:
        """Until the listener is shut down."""
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
                process, user, _ = CREDENTIALS.unpack(credentials)
                if user not in (os.getuid(), 0):
                    connection.close()
                    continue
                client = Client(self, process)
                self._ledgers.append(client.ledger)
                threading.Thread(target=client.serve, args=(connection,), daemon=True).start()

    def reported(self) -> Taken:
        """By all of its processes."""
        page = Page()
        for ledger in list(self._ledgers):
            ledger.add_to(page)
        return page.taken()


class Client:
    """One process. Each request is a method, which takes the request's fields and gives the reply's."""

    def __init__(self, server: Server, process: int) -> None:
        self.server, self.ledger = server, Ledger()
        self.program = Path(os.path.realpath(f"/proc/{process}/exe")).name

    def serve(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream, contextlib.suppress(OSError, struct.error):
            while True:
                name, *fields = _read_message(stream)
                connection.sendall(_message(self._reply(getattr(self, f"on_{name.decode()}"), fields)))

    def _reply(self, handle: Callable[..., Fields], fields: Fields) -> Fields:
        """It begins with CUDA's error code."""
        try:
            return [b"0", *handle(*fields)]
        except simulator.CannotRun as error:
            kind, code, text = ProblemKind.LACKS, NOT_SUPPORTED, str(error)
        except simulator.SimulatorError as error:
            kind, code, text = ProblemKind.ERROR, INVALID_PTX, str(error)
        except VerifierError as error:
            kind, code, text = ProblemKind.ERROR, NO_KERNEL_IMAGE, str(error)
        except Exception as error:
            kind, code, text = ProblemKind.ERROR, UNKNOWN, describe_bug(error)
        self.ledger.add_problem(kind, text)
        return [b"%d" % code]

    def _card(self, name: bytes) -> cards.Card:
        return cards.CARDS[name.decode()] if name else self.server.card

    def _linked(self, card: cards.Card, parts: Sequence[bytes]) -> str:
        texts = [fatbin.ptx_in(part, card, self.program) for part in parts]
        return (
            texts[0]
            if len(texts) == 1
            else fatbin.with_register_limit(ptx.link(texts), fatbin.assembler_flags(texts[0]))
        )

    def on_card(self, name: bytes) -> Fields:
        return [simulator.card_bytes(self._card(name))]

    def on_link(self, card: bytes, *parts: bytes) -> Fields:
        return [self._linked(self._card(card), parts).encode(errors="surrogateescape")]

    def on_module(self, card_name: bytes, *parts: bytes) -> Fields:
        key, card = digest(card_name, *parts).encode(), self._card(card_name)
        if key not in self.server.modules:
            text = self._linked(card, parts)
            retargeted = fatbin.for_the_newest_card(text, card)
            module = simulator.Module(retargeted or text, card, self.server.toolchain, fatbin.assembler_flags(text))
            self.server.modules.setdefault(key, LoadedModule(module, is_too_new=bool(retargeted)))
        loaded = self.server.modules[key]
        with loaded.lock:
            kernels, variables = list(loaded.module.kernels), list(loaded.module.variables)
        return [key, b"%d" % len(kernels), *(name.encode() for name in (*kernels, *variables))]

    def on_kernel(self, key: bytes, name: bytes) -> Fields:
        return [self.server.modules[key].image(name.decode())]

    def on_variable(self, key: bytes, name: bytes) -> Fields:
        loaded = self.server.modules[key]
        with loaded.lock:
            return [loaded.module.variable_image(name.decode())]

    def on_locate(self, *frames: bytes) -> Fields:
        words = list(map(os.fsdecode, frames))
        found = places.users_line(map(places.CodeAddress, words[::2], words[1::2]))
        return [os.fsencode(found.file), b"%d" % found.line] if found else []

    def on_finding(self, kind: bytes, text: bytes, subject: bytes, own_count: bytes, *where: bytes) -> Fields:
        lines = list(map(places.HostLine, map(os.fsdecode, where[::2]), map(int, where[1::2])))
        own, context = lines[: int(own_count)], lines[int(own_count) :]
        sentences, about = _words([text, subject])
        self.ledger.add_finding(Kind(kind.decode()), sentences, about, own, context)
        return []

    def on_problem(self, kind: bytes, text: bytes) -> Fields:
        self.ledger.add_problem(ProblemKind(kind.decode()), text.decode(errors="replace"))
        return []

    def on_heeded(self) -> Fields:
        self.ledger.heed()
        return []

    def on_take(self, claim: bytes) -> Fields:
        taken = self.ledger.take(bool(claim))
        judged = with_accepted(taken.findings, self.server.accept)
        findings = [
            asdict(finding) | {"fails": verdict.level is Level.FAILURE}
            for finding, verdict in zip(taken.findings, judged, strict=True)
        ]
        return [json.dumps({"findings": findings, "problems": list(map(asdict, taken.problems))}).encode()]


def main(descriptor: str, ptxas: str) -> None:
    server = Server(cards.DEFAULT_CARD, libraries.toolchain(Path(ptxas) if ptxas else None))
    threading.Thread(target=server.serve, args=(socket.socket(fileno=int(descriptor)),), daemon=True).start()
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
