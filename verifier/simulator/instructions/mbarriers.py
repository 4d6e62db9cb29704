"""`mbarrier`. Each form has a result, an address and an argument, written or implied."""

from verifier.simulator.abi import Arrival, Flag, Trait
from verifier.simulator.instructions.forms import (
    ADDRESS,
    Family,
    Instruction,
    Lanewise,
    Native,
    Role,
    Slot,
    constant,
    controls,
    discarded,
    inputs,
    results,
)
from verifier.simulator.instructions.memory import COST, SCOPES, space_of


def _mbarrier(instruction: Instruction) -> Native:
    action = instruction.need(
        ("init", "inval", "arrive", "arrive_drop", "expect_tx", "complete_tx", "test_wait", "try_wait")
    )
    instruction.need(("b64",))
    instruction.has("noComplete")
    instruction.take(SCOPES)
    flags = Flag.NONE if instruction.take(("release", "acquire", "relaxed")) == "relaxed" else Flag.RELEASES
    space, written = space_of(instruction), len(instruction.shape)
    slots, detail = (discarded("b64"), ADDRESS, *controls("u32")), 0
    if action == "inval":
        return Native("op_nothing", (ADDRESS,), space=space)
    if action == "init":
        function = "op_mbarrier_init"
    elif action.endswith("_tx"):
        function, detail = "op_mbarrier_count_bytes", action == "complete_tx"
    elif action.endswith("_wait"):
        function, detail = "op_mbarrier_wait", instruction.has("parity")
        time_limit = (Slot(Role.HINT, "u32"),) * (written - 3)
        slots = (*results("pred"), ADDRESS, *controls("u32" if detail else "b64"), *time_limit)
    else:
        function = "op_mbarrier_arrive"
        detail = Arrival.DROPS * (action == "arrive_drop") | Arrival.EXPECTS * instruction.has("expect_tx")
        slots = (*results("b64"), ADDRESS, *(controls("u32") if written == 3 else (constant(1),)))
    return Native(function, slots, detail, flags, space, traits=Trait.HAS_GATES, cost=COST)


def _pending_count(instruction: Instruction) -> Lanewise:
    instruction.need(("b64",))
    return Lanewise(results("u32") + inputs("b64"), "d = a;")


FAMILY: Family = {"mbarrier": _mbarrier, "mbarrier.pending_count": _pending_count}
