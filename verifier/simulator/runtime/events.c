/* Keeping the first occurrence of each fault. Python puts them into words. */
#include "machine.h"

Party party(const Warp *w, u32 lane, const Instruction *in, enum Deed deed) {
    return (Party){w->block->index, w->index * LANES + lane, pc_of(w, in), deed};
}

static bool is_warning(u32 kind) {
    return kind == UNWRITTEN || kind == NOT_LANDED || kind == RACE_IF_UNFENCED || kind == RACE_IF_UNSTEPPED;
}

void report(Launch *launch, Event event) {
    Progress *progress = &launch->progress;
    const Instruction *code = launch->plan.code;
    u32 first = code[event.first.pc].line, second = code[event.second.pc].line;
    for (const Event *known = progress->events; known < progress->events + progress->event_count; known++) {
        u32 a = code[known->first.pc].line, b = code[known->second.pc].line;
        bool same_lines = (a == first && b == second) || (a == second && b == first);
        if (known->kind == event.kind && same_lines && (event.kind >= RACE || known->first.deed == event.first.deed))
            return;
    }
    u32 room = is_warning(event.kind) ? MAX_EVENTS / 2 : MAX_EVENTS; /* warnings never crowd out a failure */
    if (progress->event_count < room) progress->events[progress->event_count++] = event;
}

void report_access(Warp *w, const Instruction *in, u32 lane, enum EventKind kind, enum Deed deed, u64 address,
                   u32 size) {
    Party who = party(w, lane, in, deed);
    Region local = in_window(address, LOCAL_WINDOW) ? local_region(w, lane, address) : (Region){0};
    report(w->launch, (Event){kind, size, address, local.base, local.size, who, who});
}
