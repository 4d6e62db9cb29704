"""Taking the PTX out of the code that a program gives CUDA."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from verifier.model.errors import VerifierError
from verifier.simulator.cards import CARDS, Card, card_for

FATBIN_MAGIC, ELF_MAGIC = struct.pack("<I", 0xBA55ED50), b"\x7fELF"
HEADER = struct.Struct("<4sHHQ")  # magic, version, its own size, and the size of the entries
# Kind, its own size, the payload's size with padding and as compressed, architecture, flags, size when expanded.
ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
PTX_KIND = 1
LZ4, ZSTD = 0x2000, 0x8000
NEWEST_CARD = max(CARDS.values(), key=lambda card: card.sm)
TARGET = re.compile(r"^\s*\.target\s+sm_(\d+)([af]?)", re.MULTILINE)
BUILD_AGAIN = "Build it under `verifier simulate`, from a clean build folder."


@dataclass(frozen=True)
class Payload:
    sm: int
    flags: int
    stored: bytes
    size: int  # when expanded
    header: bytes  # which ends with the options for ptxas

    def text(self) -> str:
        data = self.stored
        if self.flags & ZSTD:
            import zstandard

            data = zstandard.decompress(data, self.size)
        elif self.flags & LZ4:
            import lz4.block

            data = lz4.block.decompress(data, self.size)
        return with_register_limit(_text(data), [self.header.decode(errors="replace")])


def with_register_limit(ptx: str, options: Iterable[str]) -> str:
    """A build's limit decides how large a block may be, and is no part of the PTX. So a comment carries it along."""
    limits = re.findall(r"-maxrregcount[= ]+(\d+)", " ".join(options))
    return f"{ptx}\n// -maxrregcount={limits[-1]}\n" if limits else ptx


def assembler_flags(ptx: str) -> tuple[str, ...]:
    return tuple(re.findall(r"^// (-maxrregcount=\d+)$", ptx[-100:], re.MULTILINE))


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="surrogateescape")


def _ptx_payloads(fatbin: bytes) -> Iterator[Payload]:
    _, _, start, length = HEADER.unpack_from(fatbin)
    end = start + length
    while start < end:
        kind, header_size, padded, compressed, sm, flags, size = ENTRY.unpack_from(fatbin, start)
        header, start = fatbin[start : start + header_size], start + max(header_size, ENTRY.size)
        if kind == PTX_KIND:
            stored = fatbin[start : start + (compressed if flags & (LZ4 | ZSTD) else padded)]
            yield Payload(sm, flags, stored, size, header)
        start += padded


def _is_for_one_card(ptx: str) -> bool:
    return bool((target := TARGET.search(ptx)) and target[2])


def for_the_newest_card(ptx: str, card: Card) -> str | None:
    """Code for an architecture that no card has, which runs if it needs nothing new. None for any other code."""
    is_newer = card is NEWEST_CARD and (target := TARGET.search(ptx)) and int(target[1]) > card.sm
    return TARGET.sub(f"\n.target sm_{card.sm}a", ptx) if is_newer else None


def _from_fatbin(fatbin: bytes, card: Card, program: str) -> str:
    """The newest that the card runs, as the driver chooses."""
    payloads = list(_ptx_payloads(fatbin))
    if not payloads:
        raise VerifierError(f"`{program}` holds machine code and no PTX, so it cannot be simulated.", hint=BUILD_AGAIN)
    if fitting := [payload.sm for payload in payloads if payload.sm <= card.sm]:
        return max((payload.text() for payload in payloads if payload.sm == max(fitting)), key=_is_for_one_card)
    oldest = min(payloads, key=lambda payload: payload.sm)
    if card is NEWEST_CARD:
        return oldest.text()
    raise VerifierError(
        f"`{program}` holds PTX only for sm_{oldest.sm} or later, which the {card.name} cannot run.",
        hint=f"Simulate it with `--gpu {(card_for(oldest.sm) or NEWEST_CARD).name}`.",
    )


def ptx_in(image: bytes, card: Card, program: str) -> str:
    """`image` is a fatbin, a cubin, or PTX itself. `program` names whose it is."""
    if image.startswith(ELF_MAGIC):
        problem = f"`{program}` loads a cubin, which is machine code and cannot be simulated."
        raise VerifierError(problem, hint="Give it PTX, or a fatbin that holds PTX.")
    if not image.startswith(FATBIN_MAGIC):
        return _text(image)
    try:
        return _from_fatbin(image, card, program)
    except struct.error:
        raise VerifierError(f"`{program}` holds a damaged fatbin.", hint=BUILD_AGAIN) from None
