/* What the copies of plain bytes and those of tensors share. */
#pragma once
#include "bulk_forms.h"
#include "machine/machine.h"

enum { PIECE_BYTES = MAX_ACCESS, MOST_CLUSTER_BLOCKS = 16 };

/* One thread's copy, while it is being made. */
typedef struct {
    Warp *w;
    const Instruction *in;
    const BulkForm *form;
    u32 lane;
    u32 blocks;                          /* of the cluster that a multicast goes to, or else 1 */
    u64 bytes;                           /* that have arrived */
    Flight flights[MOST_CLUSTER_BLOCKS]; /* one for each of `blocks` */
} BulkCopy;

/* A copy to global memory has two addresses. Any other has a third, its mbarrier, and ends with its multicast mask. */
BulkCopy begin_bulk_copy(Warp *, const Instruction *, u32 lane);
u64 bulk_address(const BulkCopy *, Operand, u32 position, Space); /* `position` is among the instruction's addresses */
void open_bulk_parcel(BulkCopy *, Parcel *, u32 size);
/* `as` gives a reduction's `detail`, `width` and `flags`. */
void deliver(BulkCopy *, u32 pieces, Parcel *, const Instruction *as);
void end_bulk_copy(BulkCopy *, Operand mbarrier);
