"""The cards that the simulator can stand for. Limits are those of the CUDA Programming Guide for each architecture."""

from dataclasses import asdict, dataclass

from verifier.simulator import abi

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


@dataclass(frozen=True, kw_only=True)
class Card:
    """Sizes are in bytes."""

    name: str
    sm: int
    multiprocessors: int
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    shared_per_multiprocessor: int
    shared_per_block: int  # for a kernel that opts in; others get 48 KiB
    reserved_shared: int  # what the system keeps at the start of each block's
    most_cluster_blocks: int = 0
    l2_cache: int
    memory_bus_bits: int
    clock_khz: int
    memory_clock_khz: int
    memory: int


T4 = Card(
    name="t4",
    sm=75,
    multiprocessors=40,
    threads_per_multiprocessor=1024,
    blocks_per_multiprocessor=16,
    shared_per_multiprocessor=64 * KIB,
    shared_per_block=64 * KIB,
    reserved_shared=0,
    l2_cache=4 * MIB,
    memory_bus_bits=256,
    clock_khz=1_590_000,
    memory_clock_khz=5_001_000,
    memory=15 * GIB,
)
A100 = Card(
    name="a100",
    sm=80,
    multiprocessors=108,
    threads_per_multiprocessor=2048,
    blocks_per_multiprocessor=32,
    shared_per_multiprocessor=164 * KIB,
    shared_per_block=163 * KIB,
    reserved_shared=KIB,
    l2_cache=40 * MIB,
    memory_bus_bits=5120,
    clock_khz=1_410_000,
    memory_clock_khz=1_215_000,
    memory=40 * GIB,
)
L4 = Card(
    name="l4",
    sm=89,
    multiprocessors=58,
    threads_per_multiprocessor=1536,
    blocks_per_multiprocessor=24,
    shared_per_multiprocessor=100 * KIB,
    shared_per_block=99 * KIB,
    reserved_shared=KIB,
    l2_cache=48 * MIB,
    memory_bus_bits=192,
    clock_khz=2_040_000,
    memory_clock_khz=6_251_000,
    memory=22 * GIB,
)
H100 = Card(
    name="h100",
    sm=90,
    multiprocessors=132,
    threads_per_multiprocessor=2048,
    blocks_per_multiprocessor=32,
    shared_per_multiprocessor=228 * KIB,
    shared_per_block=227 * KIB,
    reserved_shared=KIB,
    most_cluster_blocks=16,
    l2_cache=50 * MIB,
    memory_bus_bits=5120,
    clock_khz=1_980_000,
    memory_clock_khz=2_619_000,
    memory=80 * GIB,
)
CARDS = {card.name: card for card in (T4, A100, L4, H100)}
DEFAULT_CARD = A100


def card_for(sm: int) -> Card | None:
    """The oldest card that runs code for this architecture. None where it is newer than them all."""
    return next((card for card in CARDS.values() if card.sm >= sm), None)


def card_bytes(card: Card) -> bytes:
    """As a `SimCard`."""
    return bytes(abi.SimCard(**asdict(card) | {"name": card.name.encode()}))
