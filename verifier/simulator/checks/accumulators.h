/* What `wgmma` tells the check of its registers. Groups are numbered from 0, in the order of their commits. */
#pragma once
#include "machine/machine.h"

typedef struct BusyRow BusyRow;

typedef struct {
    BusyRow *rows;
    u32 issued, waited; /* how many groups */
} BusyRegisters;

BusyRegisters *busy_registers(Warp *); /* instructions/warpgroups.c keeps them */

/* The accumulators are the instruction's first operands, and `factors` are the registers of A. */
void accumulators_issued(Warp *, const Instruction *, u32 group, u32 count, const Operand *factors, u32 factor_count);
void accumulators_waited(Warp *, u32 groups);
void accumulators_block_end(Warp *, BusyRegisters *);
