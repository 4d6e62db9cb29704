/* `uninitialised`: a thread reads an accumulator of a `wgmma` that has not been waited for. `race`: it overwrites a
 * register that such a `wgmma` takes A from.
 *
 * PTX's registers are not yet the hardware's. Compilers copy accumulators around a loop with `mov`, which the assembler
 * removes, so a copy of an accumulator is only another name for it.
 */
#include "accumulators.h"

#include "findings.h"

struct BusyRow {
    const Instruction *product;
    u32 until; /* this many groups have been waited for */
    bool is_factor;
};

static size_t table_bytes(const Warp *w) { return w->launch->image->register_bytes / ROW_BYTES * sizeof(BusyRow); }

INLINE BusyRow *busy_row(const BusyRegisters *busy, Operand operand) {
    BusyRow *found = operand >= 0 ? &busy->rows[operand / ROW_BYTES] : NULL;
    return found && found->until > busy->waited ? found : NULL;
}

static void report(Warp *w, const Instruction *in, u32 lanes, const BusyRow *busy) {
    Finding *finding = new_finding(w, lanes, busy->is_factor ? "race" : "uninitialised", busy->product, in, NULL);
    if (!finding) return;
    say(finding, "%s %s the `wgmma` at %s, before that has been waited for.", opening(w, in, first_lane(lanes)).text,
        busy->is_factor ? "overwrites a register that holds A for" : "reads an accumulator of",
        place_name(w->launch->kernel, busy->product).text);
    advise(finding, "Commit its group, and then put a `wgmma.wait_group` that covers it first.");
}

static bool is_a(const Warp *w, const Instruction *in, const char *start) {
    return !strncmp(text_at(w->launch->image, in->opcode), start, strlen(start));
}

static void watch(Warp *w, const Instruction *in, u32 lanes) {
    BusyRegisters *busy = busy_registers(w);
    if (!lanes || (in->flags & ASYNC_PROXY && is_a(w, in, "wgmma."))) return; /* products may follow one another */
    BusyRow copied = {0};
    for (u32 i = in->operands; i--;) { /* the results come first, and so are seen last */
        BusyRow *found = busy_row(busy, in->operand[i]);
        if (in->use[i] != USE_RESULT) {
            if (!found || found->is_factor) continue;
            if (is_a(w, in, "mov."))
                copied = *found;
            else
                report(w, in, lanes, found);
        } else if (found || copied.until) {
            if (found && found->is_factor && !is_a(w, in, "mov.")) report(w, in, lanes, found);
            busy->rows[in->operand[i] / ROW_BYTES] = copied;
        }
    }
}

static void set_watching(Warp *w, bool watches) {
    w->checks.watchers += watches - (w->checks.family_watcher != NULL);
    w->checks.family_watcher = watches ? watch : NULL;
}

void accumulators_issued(Warp *w, const Instruction *in, u32 group, u32 count, const Operand *factors,
                         u32 factor_count) {
    BusyRegisters *busy = busy_registers(w);
    if (!busy->rows) busy->rows = take(w->worker, table_bytes(w));
    busy->issued = group + 1;
    for (const Operand *factor = factors; factor < factors + factor_count; factor++) {
        const BusyRow *found = busy_row(busy, *factor);
        if (found && !found->is_factor) report(w, in, ALL_LANES, found);
        if (*factor >= 0) busy->rows[*factor / ROW_BYTES] = (BusyRow){in, busy->issued, true};
    }
    for (u32 i = 0; i < count; i++) busy->rows[in->operand[i] / ROW_BYTES] = (BusyRow){in, busy->issued};
    set_watching(w, true);
}

void accumulators_waited(Warp *w, u32 groups) {
    BusyRegisters *busy = busy_registers(w);
    busy->waited = groups;
    set_watching(w, busy->issued > groups);
}

void accumulators_block_end(Warp *w, BusyRegisters *busy) {
    if (busy->issued) memset(busy->rows, 0, table_bytes(w));
    busy->issued = busy->waited = 0;
    set_watching(w, false);
}
