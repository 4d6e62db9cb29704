"""Random programs of accesses, barriers, fences and flags, and a slow model that says which of their accesses race.

A flag is set by fixed threads and waited for until all have set it, so the order does not depend on the schedule.
"""

import itertools
import random
from dataclasses import dataclass, field

from simulator.rig import HEADER

BLOCKS, WARPS, CELLS = 2, 3, 10
LANES = (0, 1, 17)  # the others only take part in barriers
THREADS = [(block, warp, lane) for block in range(BLOCKS) for warp in range(WARPS) for lane in LANES]
ACCESSES = {"ld": False, "ld.volatile": False, "st": True, "st.volatile": True, "red.cta": True, "red.gpu": True}


@dataclass(eq=False)
class Step:
    """One line of the program."""

    what: str
    threads: list
    cell: int = 0  # or the flag
    scope: str = "gpu"
    order: str = "relaxed"
    count: int = 0  # that a wait waits for
    waiting: list = field(default_factory=list)  # at a named barrier; the others only arrive


def _near(rng, thread):
    """Mostly in the same block or warp, where there are more ways to be ordered."""
    same = rng.choice([0, 1, 1, 2])
    return rng.choice([other for other in THREADS if other[:same] == thread[:same] and other != thread])


def _handover(rng, giver, taker, flag):
    """Steps that may or may not order the one before the other."""
    block, warp, _ = giver
    in_block = [thread for thread in THREADS if thread[0] == block]
    choice = rng.random()
    if choice < 0.1:
        return []
    if choice < 0.2:
        return [Step("barrier", in_block)]
    if choice < 0.35:
        lanes = {giver[2], taker[2]} if rng.random() < 0.8 else set(rng.sample(LANES, 2))
        return [Step("syncwarp", [(block, warp, lane) for lane in sorted(lanes)])]
    if choice < 0.45 and taker[1] != warp and flag < 15:
        pair = [thread for thread in in_block if thread[1] in (warp, taker[1])]
        waiter = taker[1] if rng.random() < 0.8 else warp
        return [Step("named", pair, flag + 1, waiting=[thread for thread in pair if thread[1] == waiter])]

    def maybe_fence(thread):
        return [Step("fence", [thread], scope=rng.choice(["gpu", "gpu", "cta"]))] * (rng.random() < 0.6)

    setters = [giver, *rng.sample(THREADS, rng.choice([0, 0, 1]))]
    scope = rng.choice(["gpu", "cta"]) if {thread[0] for thread in (*setters, taker)} == {block} else "gpu"
    steps = maybe_fence(giver)
    if rng.random() < 0.25:  # another thread of the block sets the flag
        setters[0] = rng.choice(in_block)
        steps += [Step("barrier", in_block), *maybe_fence(setters[0])]
    what = "set" if len(setters) == 1 and rng.random() < 0.5 else "count"
    steps += [Step(what, [setter], flag, scope, rng.choice(["relaxed", "release"])) for setter in setters]
    return [
        *steps,
        Step("wait", [taker], flag, scope, rng.choice(["relaxed", "acquire"]), len(setters)),
        *maybe_fence(taker),
    ]


def random_program(seed):
    """Each cell is handed down a chain of threads, and the chains are shuffled together."""
    rng, flags, chains = random.Random(seed), itertools.count(), []
    for cell in range(CELLS):
        thread, chain = rng.choice(THREADS), []
        for link in range(rng.randint(2, 4)):
            what = rng.choice(list(ACCESSES))
            others = [_near(rng, thread) for _ in range(rng.choice([0, 0, 0, 2]))] if what.startswith("ld") else []
            chain += [Step(what, sorted({thread, *others}), cell)] * (link == 0 or rng.random() < 0.8)
            taker = _near(rng, thread)
            chain += _handover(rng, thread, taker, next(flags))
            thread = taker
        chains.append([*chain, Step(rng.choice(list(ACCESSES)), [thread], cell)])
    program = []
    while chains := [chain for chain in chains if chain]:
        program.append(rng.choice(chains[:2]).pop(0))
    return program


def _instruction(step, line):
    address = f"[cells+{4 * step.cell}]"
    flag = f"[flags+{4 * step.cell}]"
    match step.what.split(".")[0]:
        case "ld":
            return f"@p {step.what}.u32 value, {address}; @p add.u32 sum, sum, value;"
        case "st":
            return f"@p {step.what}.u32 {address}, {line << 16};"
        case "red":
            return f"@p {step.what}.add.u32 {address}, 1;"
        case "fence":
            return f"@p fence.acq_rel.{step.scope};"
        case "set":
            return f"@p st.{step.order}.{step.scope}.u32 {flag}, 1;"
        case "count":
            return f"@p red.{step.order}.{step.scope}.add.u32 {flag}, 1;"
        case "wait":
            poll = f"ld.{step.order}.{step.scope}.u32 value, {flag}; setp.lt.u32 p, value, {step.count};"
            return f"@!p bra DONE{line}; WAIT{line}: {poll} @p bra WAIT{line}; DONE{line}:"
        case "syncwarp":
            return f"@p bar.warp.sync {sum(1 << lane for _, _, lane in step.threads)};"
        case "barrier":
            return f"setp.eq.u32 p, %ctaid.x, {step.threads[0][0]}; @p bar.sync 0;"
    block, waiter = step.waiting[0][:2]
    (other,) = {warp for _, warp, _ in step.threads} - {waiter}
    is_warp = "setp.eq.u32 p, warp, {};".format
    return f"{is_warp(block * WARPS + other)} @p bar.arrive {step.cell}, 64; {is_warp(block * WARPS + waiter)} @p bar.sync {step.cell}, 64;"


def as_ptx(program):
    """A step's line is its position, from 1. What each thread has read goes to `sums`, so that it counts as used."""
    body = []
    for line, step in enumerate(program, 1):
        chosen = " ".join(
            f"setp.eq.or.u32 p, me, {(block * WARPS + warp) * 32 + lane}, p;" for block, warp, lane in step.threads
        )
        body += [f".loc 1 {line} 0", f"mov.pred p, 0; {chosen} {_instruction(step, line)}"]
    newline = "\n"
    return f"""{HEADER}.file 1 "random.cu"
        .visible .entry k(.param .u64 a, .param .u64 b, .param .u64 c) {{
            .reg .pred p; .reg .b32 me, warp, value, sum; .reg .b64 cells, flags, sums;
            ld.param.u64 cells, [a]; ld.param.u64 flags, [b]; ld.param.u64 sums, [c];
            mad.lo.u32 me, %ctaid.x, {32 * WARPS}, %tid.x; shr.u32 warp, me, 5; mov.u32 sum, 0;
            {newline.join(body)}
            mad.wide.u32 sums, me, 4, sums; st.u32 [sums], sum;
            ret;
        }}"""


def _closed(edges):
    """For each event, all that come before it."""
    before = {}
    for event, sources in edges.items():  # every edge points forwards in the program
        before[event] = set(sources).union(*(before[source] for source in sources))
    return before


def _reaches(step, one, other):
    return step.scope == "gpu" or one[0] == other[0]


def races(program):
    """The pairs of lines that race. An event is a line and a thread."""
    steps, edges, last = dict(enumerate(program, 1)), {}, {}
    for line, step in steps.items():
        meets = step.what in ("barrier", "syncwarp", "named")
        for thread in step.threads:
            # All lanes of a warp meet at a barrier, whether or not they then wait for the other warp.
            met = [
                other
                for other in step.threads
                if step.what != "named" or thread in step.waiting or other[1] == thread[1]
            ]
            edges[line, thread] = {last[other] for other in (met if meets else [thread]) if other in last}
        last |= {thread: (line, thread) for thread in step.threads}
    by_barriers, seen_by = _closed(edges), {event: set() for event in edges}

    def are(*kinds):
        return [event for event in edges if steps[event[0]].what in kinds]

    for write, wait in itertools.product(are("set", "count"), are("wait")):
        if steps[write[0]].cell != steps[wait[0]].cell:
            continue
        fences = [fence for fence in are("fence") if _reaches(steps[fence[0]], write[1], wait[1])]
        releases = {fence for fence in fences if fence in by_barriers[write]} | (
            {write} if steps[write[0]].order == "release" else set()
        )
        for event in edges:
            if event == wait and steps[wait[0]].order == "acquire":
                edges[event] |= releases
            elif wait in by_barriers[event]:
                (edges if event in fences else seen_by)[event] |= releases
    before = _closed(edges)

    def is_ordered(first, second):
        is_strong = steps[second[0]].what not in ("ld", "st")
        if first in before[second] or (is_strong and any(first in before[release] for release in seen_by[second])):
            return True
        # One address has one order of stores, so order on it carries through them.
        between = (store for store in are("st", "st.volatile") if first[0] < store[0] < second[0])
        return any(
            steps[store[0]].cell == steps[first[0]].cell and is_ordered(first, store) and is_ordered(store, second)
            for store in between
        )

    found = set()
    for first, second in itertools.combinations(are(*ACCESSES), 2):
        one, other = steps[first[0]], steps[second[0]]
        both_atomic = {one.what, other.what} <= ({"red.gpu", "red.cta"} if first[1][0] == second[1][0] else {"red.gpu"})
        conflict = one.cell == other.cell and (ACCESSES[one.what] or ACCESSES[other.what]) and not both_atomic
        if conflict and not is_ordered(first, second):
            found.add((first[0], second[0]))
    return found
