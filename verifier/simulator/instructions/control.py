"""Exits, and what a thread asks about itself. The assembler decodes branches."""

from verifier.simulator.instructions.forms import Family, Native, inputs, results

FAMILY: Family = {
    "activemask": lambda instruction: Native("op_active_mask", results(instruction.need(("b32",)))),
    "nanosleep": lambda instruction: Native("op_nothing", inputs(instruction.need(("u32",)))),
    "exit": lambda _: Native("op_exit"),
    "trap": lambda _: Native("op_trap"),
    "brkpt": lambda _: Native("op_trap"),
    "griddepcontrol.wait": lambda _: Native("op_wait_for_grid"),
    "griddepcontrol.launch_dependents": lambda _: Native("op_nothing"),
}
