/* What usage.c tells the race check. */
#pragma once
#include "machine/machine.h"

/* For each row of registers, the lanes whose value there was used. The caller gives it back. */
u32 *find_uses(Worker *, const Coverage *);
/* The lanes that used what a load gave them. */
u32 lanes_that_used(const u32 *uses, const Instruction *load);
/* The same for all finished warps together, or all lanes where that is not known. */
u32 retired_lanes_that_used(Worker *, const Instruction *load);
