/* Which bytes of global memory a launch read and wrote. The caller holds that to the order of its streams, and the
 * machine uses it to learn whether its workers kept out of each other's way. */
#include "machine/machine.h"

enum { REGION_BITS = 14, WORDS_IN_A_REGION = (1 << REGION_BITS) / 64 };

static u64 region_count(const Memory *memory) { return (memory->size >> REGION_BITS) + 1; }
static u64 word_count(const Memory *memory) { return memory->size / 64 + 2; }

INLINE void mark_run(Footprint *footprint, Deed deed, u64 start, u64 end) {
    u64 *bits = footprint->bits[deed], first = start / 64, last = (end - 1) / 64;
    u64 from_start = ~0ull << start % 64, to_end = ~0ull >> (63 - (end - 1) % 64);
    footprint->regions[deed][start >> REGION_BITS] = footprint->regions[deed][(end - 1) >> REGION_BITS] = true;
    bits[first] |= first == last ? from_start & to_end : from_start;
    for (u64 i = first + 1; i <= last; i++) bits[i] |= i == last ? to_end : ~0ull;
}

void footprint_access(const Access *access, Deed deed) {
    Footprint *footprint = &access->memory->footprint;
    if (RARELY(!footprint->bits[deed])) {
        footprint->regions[deed] = take(access->w->worker, region_count(access->memory));
        footprint->bits[deed] = take(access->w->worker, word_count(access->memory) * sizeof(u64));
    }
    /* Lanes whose pieces follow one another are marked as one. */
    u32 breaks = 0, strays = 0;
    EVERY_LANE(l) strays |= access->offset[l] ^ l * access->size;
    if (!strays) return mark_run(footprint, deed, access->start, access->start + access->span);
    u32 before[LANES] = {access->offset[0]};
    memcpy(before + 1, access->offset, (LANES - 1) * sizeof *before);
    EVERY_LANE(l) breaks |= access->offset[l] - before[l] > access->size ? LANE_BIT[l] : 0;
    for (u64 ends = breaks | 1ull << LANES, first = 0; ends; ends &= ends - 1) {
        u64 next = __builtin_ctzll(ends);
        mark_run(footprint, deed, offset_of(access, first), offset_of(access, next - 1) + access->size);
        first = next;
    }
}

static bool overlap(const Memory *writer, const Memory *other, Deed deed) {
    const Footprint *a = &writer->footprint, *b = &other->footprint;
    if (!a->bits[WRITES] || !b->bits[deed]) return false;
    for (u64 region = 0; region < region_count(writer); region++) {
        if (!a->regions[WRITES][region] || !b->regions[deed][region]) continue;
        u64 common = 0, end = MIN((region + 1) * WORDS_IN_A_REGION, word_count(writer));
        for (u64 i = region * WORDS_IN_A_REGION; i < end; i++) common |= a->bits[WRITES][i] & b->bits[deed][i];
        if (common) return true;
    }
    return false;
}

/* Workers make no atomics on global memory. */
bool footprints_collide(Launch *launch) {
    for (u32 i = 0; i < launch->worker_count; i++) {
        for (const Memory *memory = launch->workers[i]->memories; memory; memory = memory->next) {
            for (u32 j = 0; j < launch->worker_count; j++) {
                const Memory *other = memory->buffer->memories[j];
                if (j != i && other && (overlap(memory, other, READS) || (j > i && overlap(memory, other, WRITES))))
                    return true;
            }
        }
    }
    return false;
}

typedef struct {
    SimSpan *items;
    u32 count, capacity;
} Spans;

static void add_span(Spans *spans, const Buffer *buffer, u64 start, u64 size, Deed deed) {
    SimSpan *last = spans->count ? &spans->items[spans->count - 1] : NULL;
    u64 address = buffer->given.address + start;
    if (last && start && last->address + last->size == address && deed_of(last) == deed) {
        last->size += size;
        return;
    }
    if (spans->count == spans->capacity) {
        SimSpan *larger = realloc(spans->items, (2 * spans->capacity + 16) * sizeof *larger);
        if (!larger) return;
        spans->items = larger, spans->capacity = 2 * spans->capacity + 16;
    }
    spans->items[spans->count++] = (SimSpan){address, size, buffer->given.tag, deed != READS, deed == UPDATES};
}

static void add_spans(Spans *spans, const Launch *launch, const Memory *any, Deed deed) {
    for (u64 region = 0; region < region_count(any); region++) {
        u64 words[WORDS_IN_A_REGION], first = region * WORDS_IN_A_REGION, count = 0;
        for (u32 i = 0; i < launch->worker_count; i++) {
            const Memory *memory = any->buffer->memories[i];
            if (!memory || !memory->footprint.bits[deed] || !memory->footprint.regions[deed][region]) continue;
            if (!count) memset(words, 0, sizeof words);
            count = MIN(WORDS_IN_A_REGION, word_count(any) - first);
            for (u32 j = 0; j < count; j++) words[j] |= memory->footprint.bits[deed][first + j];
        }
        for (u32 j = 0; j < count; j++) {
            for (u64 left = words[j]; left;) {
                u32 start = __builtin_ctzll(left), size = ~(left >> start) ? __builtin_ctzll(~(left >> start)) : 64;
                add_span(spans, any->buffer, (first + j) * 64 + start, size, deed);
                left &= ~low_bits(start + size);
            }
        }
    }
}

static int by_address(const void *a, const void *b) {
    const SimSpan *first = a, *second = b;
    if (deed_of(first) != deed_of(second)) return (int)deed_of(first) - (int)deed_of(second);
    return (first->address > second->address) - (first->address < second->address);
}

static bool is_first_to_see(const Memory *memory, u32 worker) {
    while (worker--)
        if (memory->buffer->memories[worker]) return false;
    return true;
}

u32 footprint_spans(Launch *launch, SimSpan **items) {
    Spans spans = {0};
    for (u32 i = 0; i < launch->worker_count; i++) {
        for (const Memory *memory = launch->workers[i]->memories; memory; memory = memory->next) {
            bool is_the_launchs = memory->buffer == launch->parameters || memory->buffer == launch->workspace;
            if (is_the_launchs || !is_first_to_see(memory, i)) continue;
            for (Deed deed = READS; deed <= UPDATES; deed++) add_spans(&spans, launch, memory, deed);
        }
    }
    if (spans.count) qsort(spans.items, spans.count, sizeof *spans.items, by_address);
    *items = spans.items;
    return spans.count;
}
