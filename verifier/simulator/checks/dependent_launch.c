/* `race` with the kernel before: a programmatic dependent launch may start while that still runs, until a thread of the
 * block has passed `griddepcontrol.wait`. */
#include "findings.h"

static bool touches(const SimLaunch *request, u64 address, u32 size, Deed deed) {
    u32 low = 0, high = request->unfinished_count;
    while (low < high) {
        const SimSpan *span = &request->unfinished[(low + high) / 2];
        if (deed_of(span) != deed ? deed_of(span) < deed : span->address + span->size <= address)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    const SimSpan *span = &request->unfinished[low];
    return low < request->unfinished_count && deed_of(span) == deed && span->address < address + size;
}

void dependent_launch_access(const Access *access, Deed deed) {
    Warp *w = access->w;
    const Buffer *buffer = access->memory->buffer;
    const SimLaunch *request = &w->launch->request;
    /* A volatile or atomic read of a flag is how such kernels wait for each other by hand. */
    w->block->checks.has_waited_for_grid |= access->in->flags & (ACQUIRES | READS_FLAG);
    if (w->block->checks.has_waited_for_grid) return;
    EACH_LANE(l, access->lanes) {
        u64 address = buffer->given.address + offset_of(access, l);
        bool was_written = touches(request, address, access->size, WRITES) ||
                           (!(access->in->flags & ATOMIC) && touches(request, address, access->size, UPDATES));
        if (!was_written && (deed == READS || !touches(request, address, access->size, READS))) continue;
        u32 lane = access->by ? first_lane(access->by) : l;
        Finding *finding = new_finding(w, 1u << lane, "race", access->in, NULL, buffer);
        if (!finding) continue;
        Array array = buffer_array(w->launch, buffer);
        name_memory(finding, array.name.text);
        say(finding,
            "%s %s byte %s of %s, which the kernel before it %s. This is a dependent launch, so that kernel may still "
            "be running.",
            opening(w, access->in, lane).text, verb(deed), grouped(offset_of(access, l)).text, array.title.text,
            was_written ? "writes" : "reads");
        advise(finding, "Call `cudaGridDependencySynchronize()` first.");
    }
}
