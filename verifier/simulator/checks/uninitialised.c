/* `uninitialised`: a value that nothing wrote decides a branch or an address, or reaches a result.
 *
 * As in Valgrind, each bit of every register and memory is either initialised or in doubt, and loading, moving and
 * computing only pass the doubt on, with its origin. While no register of a warp is in doubt, this costs nothing.
 */
#include <stdio.h>

#include "findings.h"

/* ---- Origins ---- */

/* An origin is the number of its record, above these bits. */
enum {
    COMPUTED = 1,
    BESIDE_A_VALUE = 2 /* it was stored together with initialised bytes, as padding is */,
    ORIGIN_SHIFT = 2
};
enum { MOST_ORIGINS = 1 << 18, CHAINS = 1 << 14 };
typedef enum { FROM_SOMEWHERE, FROM_MEMORY, FROM_REGISTER, FROM_ABSENT_LANE, STORED } OriginKind;

struct OriginRecord {
    OriginKind kind;
    const SimKernel *kernel; /* NULL where it was the host's doing, or the kernel has been unloaded */
    const Instruction *in;
    u64 subject; /* which memory it was read from, or the record of the origin that was stored */
    u64 tag;
    u32 next;
    char title[SIM_NAME_BYTES], name[SIM_NAME_BYTES / 2];
};

/* Record 0 stands for any origin that there was no room for. */
static Origin find_or_add_origin(Origins *origins, OriginRecord *wanted) {
    if (!origins->chains && !(origins->chains = calloc(CHAINS, sizeof *origins->chains))) return BESIDE_A_VALUE;
    u32 *chain = &origins->chains[mixed(mixed(wanted->tag, (u64)wanted->in), wanted->subject) >> 50];
    for (u32 i = *chain; i; i = origins->records[i].next) {
        const OriginRecord *known = &origins->records[i];
        if (known->kind == wanted->kind && known->in == wanted->in && known->subject == wanted->subject &&
            known->tag == wanted->tag && !strcmp(known->title, wanted->title))
            return i << ORIGIN_SHIFT;
    }
    if (origins->count == origins->capacity) {
        OriginRecord *larger = origins->count < MOST_ORIGINS
                                   ? realloc(origins->records, (2 * origins->count + 16) * sizeof *larger)
                                   : NULL;
        if (!larger) return BESIDE_A_VALUE;
        if (!origins->count) larger[origins->count++] = (OriginRecord){FROM_SOMEWHERE};
        origins->records = larger, origins->capacity = 2 * origins->capacity + 16;
    }
    wanted->next = *chain;
    origins->records[ *chain = origins->count++] = *wanted;
    return *chain << ORIGIN_SHIFT;
}

static const OriginRecord *record_at(const Origins *origins, u64 index) {
    static const OriginRecord SOMEWHERE = {FROM_SOMEWHERE};
    return index ? &origins->records[index] : &SOMEWHERE;
}

static const OriginRecord *root_of(const Origins *origins, Origin origin) {
    const OriginRecord *record = record_at(origins, origin >> ORIGIN_SHIFT);
    return record->kind == STORED ? record_at(origins, record->subject) : record;
}

static void describe_array(OriginRecord *record, Array array) {
    snprintf(record->title, sizeof record->title, "%s", array.title.text);
    snprintf(record->name, sizeof record->name, "%s", array.name.text);
}

/* `memory` and `offset` are for FROM_MEMORY. */
static Origin origin_at(Warp *w, const Instruction *in, OriginKind kind, u64 subject, const Memory *memory,
                        u64 offset) {
    u64 key = mixed(mixed(kind, (u64)in), subject);
    __auto_type recent = &w->worker->checks.recent_origins[key >> 60];
    if (recent->key == key) return recent->origin;
    OriginRecord record = {kind, w->launch->kernel, in, subject,
                           memory && memory->buffer ? memory->buffer->given.tag : 0};
    if (memory) describe_array(&record, array_at(w->launch, memory, &offset));
    Origins *origins = &w->launch->machine->origins;
    pthread_mutex_lock(&origins->lock);
    if (kind == STORED && record_at(origins, subject)->kind == STORED)
        record.subject = record_at(origins, subject)->subject;
    recent->key = key, recent->origin = find_or_add_origin(origins, &record);
    pthread_mutex_unlock(&origins->lock);
    return recent->origin;
}

Origin computed_from(Origin origin) { return origin | COMPUTED; }
Origin origin_of_absent_lane(Warp *w, const Instruction *in) {
    return computed_from(origin_at(w, in, FROM_ABSENT_LANE, 0, NULL, 0));
}
Origin origin_of_register(Warp *w, const Instruction *in) { return origin_at(w, in, FROM_REGISTER, 0, NULL, 0); }

void uninitialised_forget_kernel(SimKernel *kernel) {
    Origins *origins = &kernel->module->machine->origins;
    for (u32 i = 0; i < origins->count; i++)
        if (origins->records[i].kernel == kernel) origins->records[i].kernel = NULL, origins->records[i].in = NULL;
}

void free_origins(Origins *origins) { free(origins->records), free(origins->chains); }

/* ---- Findings ---- */

static void say_origin(Finding *finding, SimMachine *machine, const OriginRecord *origin) {
    Words where = origin->kernel
                      ? words(" in `%s` at %s", origin->kernel->info.name, place_name(origin->kernel, origin->in).text)
                      : words("");
    if (origin->kernel) add_place(finding, origin->kernel, origin->in);
    switch (origin->kind) {
    case FROM_MEMORY:
        say(finding, " The value was read%s from a part of %s that nothing has written.", where.text, origin->title);
        name_memory(finding, origin->name);
        say_history(finding, machine, origin->tag, false);
        advise(finding, "Write or zero that memory first.");
        break;
    case FROM_REGISTER:
        say(finding, " The value is that of a variable which is read%s before anything has set it.", where.text);
        advise(finding, "Give it a first value.");
        break;
    case FROM_ABSENT_LANE:
        say(finding, " The value comes from a shuffle%s, out of a lane that took no part in it.", where.text);
        advise(finding, "Keep all the lanes in the shuffle, with a neutral value in those that have no work.");
        break;
    default: break;
    }
}

static void report_use(Warp *w, const Instruction *in, Operand operand, u32 lanes, const char *use) {
    go_alone(w->worker);
    SimMachine *machine = w->launch->machine;
    const OriginRecord *origin = root_of(&machine->origins, origin_in(w, operand, first_lane(lanes)));
    Finding *finding =
        new_finding(w, lanes, "uninitialised", in, origin->kernel == w->launch->kernel ? origin->in : NULL, NULL);
    if (finding) {
        say(finding, "%s %s an uninitialised value.", opening(w, in, first_lane(lanes)).text, use);
        say_origin(finding, machine, origin);
    }
    uninitialised_result(w, operand, lanes); /* so that one fault is not told again at each later use */
}

void report_if_uninitialised(Warp *w, const Instruction *in, Operand operand, u32 lanes) {
    if (lanes &= uninitialised_lanes(w, operand)) report_use(w, in, operand, lanes, "decides what to do by");
}

/* ---- Registers ---- */

struct RegisterDoubt {
    u64 bits[LANES];
    Origin origin[LANES];
};

u64 uninitialised_bits(const Warp *w, Operand operand, u32 lane) {
    return w->checks.doubts[operand / ROW_BYTES].bits[lane];
}
Origin origin_in(const Warp *w, Operand operand, u32 lane) {
    return w->checks.doubts[operand / ROW_BYTES].origin[lane];
}
static u32 row_count(const Warp *w) { return w->launch->image->register_bytes / ROW_BYTES; }

void uninitialised_result(Warp *w, Operand result, u32 lanes) {
    WarpChecks *checks = &w->checks;
    u32 *doubted = &checks->doubted_lanes[result / ROW_BYTES];
    if (*doubted && !(*doubted &= ~lanes) && !--checks->doubted_rows) checks->watchers--;
}

void mark_uninitialised(Warp *w, Operand operand, u32 lane, u64 bits, Origin origin) {
    WarpChecks *checks = &w->checks;
    if (!(bits &= low_bits(operand & PREDICATE ? 1 : operand & WIDE ? 64 : 32))) return;
    if (!checks->doubts) {
        checks->doubted_lanes = take(w->worker, row_count(w) * sizeof(u32));
        checks->doubts = take_unzeroed(w->worker, row_count(w) * sizeof(RegisterDoubt));
    }
    u32 index = operand / ROW_BYTES;
    if (!checks->doubted_lanes[index] && !checks->doubted_rows++) checks->watchers++;
    checks->doubted_lanes[index] |= 1u << lane;
    checks->doubts[index].bits[lane] = bits;
    checks->doubts[index].origin[lane] = origin;
}

enum { MOST_OPERANDS = 12 }; /* of an instruction whose lanes work alone */

/* Finds which bits of the results depend on the doubted ones by running the instruction, on copies of its inputs, with
 * those all clear and all set. For logic, shifts, permutes and selects that is exact, with no rule for each. */
static void probe(Warp *w, const Instruction *in, u32 lanes, u64 differing[][LANES]) {
    u64 rows[MOST_OPERANDS][LANES] = {0}, first[MOST_OPERANDS][LANES];
    u8 *registers = (u8 *)rows;
    Warp *copy = (Warp *)&registers;
    Operand operands[MOST_OPERANDS];
    Instruction trial = *in;
    trial.operand = operands;
    u32 doubted = 0; /* a bit for each operand */
    for (u32 i = 0; i < in->operands; i++) {
        operands[i] = i * sizeof *rows | (in->operand[i] & (WIDE | PREDICATE));
        memcpy(rows[i], row(w, in->operand[i]), in->operand[i] & WIDE ? 2 * ROW_BYTES : ROW_BYTES);
        doubted |= (in->use[i] != USE_RESULT && uninitialised_lanes(w, in->operand[i]) & lanes) << i;
    }
    for (u32 raised = doubted;; raised = (raised - 1) & doubted) {
        EACH_LANE(i, doubted) {
            EACH_LANE(l, lanes & uninitialised_lanes(w, in->operand[i])) {
                u64 bits = uninitialised_bits(w, in->operand[i], l), value = get(w, in->operand[i], l);
                put(copy, operands[i], l, raised >> i & 1 ? value | bits : value & ~bits);
            }
        }
        in->run(copy, &trial, lanes);
        for (u32 i = 0; i < in->operands && in->use[i] == USE_RESULT; i++) {
            EACH_LANE(l, lanes) {
                if (raised == doubted) first[i][l] = get(copy, operands[i], l), differing[i][l] = 0;
                differing[i][l] |= first[i][l] ^ get(copy, operands[i], l);
            }
        }
        if (!raised) return;
    }
}

static u64 spread(Flow flow, u64 probed, u64 doubted) {
    switch (flow) {
    case FLOW_BITS: return probed;
    case FLOW_CARRIES: return probed | -probed;
    case FLOW_HALVES: return (doubted & 0xffff ? 0xffff : 0) | (doubted >> 16 ? 0xffff0000 : 0);
    default: return doubted ? ~0ull : 0;
    }
}

/* `undecided` lanes do not know whether they run it. */
static void follow_arithmetic(Warp *w, const Instruction *in, u32 lanes, u32 doubted, u32 undecided) {
    u64 probed[MOST_OPERANDS][LANES], bits[LANES] = {0};
    Origin origin[LANES] = {0};
    if (doubted && in->flow <= FLOW_CARRIES) probe(w, in, doubted, probed);
    for (u32 i = 0; i < in->operands; i++) {
        /* A select passes on the origin of what it chose. */
        u32 chosen = in->choice == CHOICE_SELECT && i < 3 ? *(u32 *)row(w, in->operand[3]) ^ (i == 1 ? 0 : ALL_LANES)
                                                          : ALL_LANES;
        EACH_LANE(l, in->use[i] == USE_RESULT ? 0 : doubted & chosen & uninitialised_lanes(w, in->operand[i])) {
            bits[l] |= uninitialised_bits(w, in->operand[i], l) & low_bits(8 * in->width);
            if (!(origin[l] & COMPUTED)) origin[l] = origin_in(w, in->operand[i], l);
        }
    }
    EACH_LANE(l, undecided) origin[l] = origin_in(w, in->guard, l);
    for (u32 i = 0; i < in->operands && in->use[i] == USE_RESULT; i++) {
        uninitialised_result(w, in->operand[i], lanes);
        EACH_LANE(l, doubted | undecided) {
            u64 result =
                undecided >> l & 1 ? ~0ull : spread(in->flow, in->flow <= FLOW_CARRIES ? probed[i][l] : 0, bits[l]);
            mark_uninitialised(w, in->operand[i], l, result,
                               in->flow == FLOW_BITS ? origin[l] : computed_from(origin[l]));
        }
    }
}

/* `sinf` and `erff` branch on their argument, which is still only computing with it. So on such a detour nothing is
 * reported, and all that either arm writes is in doubt from where they rejoin. */
static void begin_detour(Warp *w, const Instruction *in, u32 lanes) {
    WarpChecks *checks = &w->checks;
    EACH_LANE(l, lanes) checks->detours[l].branch = in, checks->detours[l].origin = origin_in(w, in->guard, l);
    checks->watchers += !checks->detouring;
    checks->detouring |= lanes;
}

static void end_detours(Warp *w, const Instruction *in) {
    WarpChecks *checks = &w->checks;
    EACH_LANE(l, checks->detouring & w->active) {
        const u32 *table = checks->detours[l].branch->table, count = table[0];
        if (table[count + 1] != pc_of(w, in)) continue;
        for (u32 i = 1; i <= count; i++)
            mark_uninitialised(w, table[i], l, ~0ull, computed_from(checks->detours[l].origin));
        checks->watchers -= !(checks->detouring &= ~(1u << l));
    }
}

void uninitialised_step(Warp *w, const Instruction *in, u32 lanes) {
    end_detours(w, in);
    u32 undecided = uninitialised_lanes(w, in->guard) & w->active, doubted = 0;
    if (in->flow < FLOW_BITS) {
        if (in->flags & HAS_JOIN && undecided & ~w->checks.detouring)
            begin_detour(w, in, undecided & ~w->checks.detouring);
        undecided &= ~w->checks.detouring, lanes &= ~w->checks.detouring;
        if (undecided) report_use(w, in, in->guard, undecided, "decides a branch by");
        for (u32 i = 0; i < in->operands; i++) {
            if (in->use[i] == USE_CONTROL) report_if_uninitialised(w, in, in->operand[i], lanes);
            if (in->use[i] == USE_ADDRESS && (doubted = lanes & uninitialised_lanes(w, in->operand[i])))
                report_use(w, in, in->operand[i], doubted, "computes an address from");
        }
        return;
    }
    for (u32 i = 0; i < in->operands; i++)
        doubted |= in->use[i] == USE_RESULT ? 0 : uninitialised_lanes(w, in->operand[i]);
    if ((doubted &= lanes) | undecided) return follow_arithmetic(w, in, lanes, doubted, undecided);
    for (u32 i = 0; i < in->operands && in->use[i] == USE_RESULT; i++) uninitialised_result(w, in->operand[i], lanes);
}

void spread_doubt(Parcel *to, const Parcel *from, u32 lane) {
    if (!(from->doubt.lanes >> lane & 1)) return;
    to->doubt.lanes |= 1u << lane;
    to->doubt.origin[lane] = computed_from(from->doubt.origin[lane]);
    memset(to->doubt.bits + lane * to->size, 0xff, to->size);
}

void keep_doubt(Parcel *to, const Parcel *from, u32 lane, const u8 *mask, bool under_ones) {
    if (!(from->doubt.lanes >> lane & 1)) return;
    to->doubt.lanes |= 1u << lane;
    to->doubt.origin[lane] = from->doubt.origin[lane];
    for (u32 i = 0, at = lane * to->size; i < to->size; i++, at++)
        to->doubt.bits[at] = from->doubt.bits[at] & (under_ones ? mask[i] : ~mask[i]);
}

/* ---- Memory ---- */

static u64 origin_bytes(const Definedness *memory) { return (memory->size / 4 + 1) * sizeof(Origin); }
static u8 doubt_at(const Definedness *memory, u64 offset) {
    return (memory->changed ? memory->changed[offset] : 0) ^ memory->at_first;
}
static Origin origin_stored_at(const Definedness *memory, u64 offset) {
    return memory->origins ? memory->origins[offset / 4] : 0;
}
bool is_initialised(const Definedness *memory, u64 offset) { return !doubt_at(memory, offset); }

void free_definedness(Definedness *memory) {
    free_pages(memory->changed, memory->size);
    free_pages(memory->origins, origin_bytes(memory));
    *memory = (Definedness){memory->size};
}

/* Workers write different bytes of a buffer's tables, and any of them may be the first to need one. */
static bool make_table(void *table, u64 bytes) {
    void *none = NULL, *made;
    if (__atomic_load_n((void **)table, __ATOMIC_ACQUIRE)) return true;
    if (!(made = blank_pages(bytes))) return false;
    if (!__atomic_compare_exchange_n((void **)table, &none, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        free_pages(made, bytes);
    return true;
}

static void need_table(const Access *access, void *table, u64 bytes) {
    if (access->memory->space != GLOBAL && !*(void **)table) *(void **)table = take(access->w->worker, bytes);
    if (!make_table(table, bytes)) stop_launch(access->w->worker, SIM_OUT_OF_MEMORY);
}

static bool is_all_initialised(const Definedness *memory, u64 start, u64 size) {
    if (!memory->changed) return !memory->at_first;
    const u8 *changed = memory->changed + start, at_first = memory->at_first;
    u8 doubt = 0;
    for (u64 i = 0; i < size; i++) doubt |= changed[i] ^ at_first;
    return !doubt;
}

static void read_doubt(const Access *access, Parcel *parcel, u32 lane) {
    const Memory *memory = access->memory;
    u64 start = offset_of(access, lane);
    Origin origin = 0;
    for (u32 i = 0; i < access->size; i++) {
        u8 bits = parcel->doubt.bits[lane * access->size + i] = doubt_at(memory->definedness, start + i);
        Origin stored = bits ? origin_stored_at(memory->definedness, start + i) : 0;
        if (!stored) PIECE(parcel, lane)[i] |= bits & POISON;
        if (stored && !(origin & COMPUTED)) origin = stored;
    }
    u64 which = memory->space == GLOBAL   ? memory->buffer->given.address
                : memory->space == SHARED ? shared_address(access->w->launch, start) >> SHARED_OFFSET_BITS
                                          : 0;
    parcel->doubt.lanes |= 1u << lane;
    parcel->doubt.origin[lane] =
        origin ? origin & ~BESIDE_A_VALUE : origin_at(access->w, access->in, FROM_MEMORY, which, memory, start);
}

void uninitialised_read(const Access *access, Parcel *parcel) {
    const Definedness *memory = access->memory->definedness;
    if (access->span <= 2 * LANES * access->size && is_all_initialised(memory, access->start, access->span)) return;
    u8 whole[MAX_ACCESS];
    memset(whole, memory->at_first, sizeof whole);
    u32 doubted = memory->changed ? 0 : access->lanes;
    const u8 *changed = memory->changed + access->start;
    if (!doubted)
        WITH_CONSTANT_SIZE(access->size, EACH_LANE(l, access->lanes) doubted |=
                                         (u32) !!memcmp(changed + access->offset[l], whole, SIZE) << l);
    EACH_LANE(l, doubted) read_doubt(access, parcel, l);
}

static void write_doubt(const Access *access, const Parcel *parcel, u32 lane) {
    Definedness *memory = access->memory->definedness;
    const u8 *bits = parcel->doubt.bits + lane * access->size;
    Origin origin = parcel->doubt.origin[lane];
    if (access->memory->space == GLOBAL) {
        origin = origin_at(access->w, access->in, STORED, origin >> ORIGIN_SHIFT, NULL, 0) | (origin & COMPUTED);
        origin |= memchr(bits, 0, access->size) ? BESIDE_A_VALUE : 0;
    }
    need_table(access, &memory->origins, origin_bytes(memory));
    for (u64 i = 0, at = offset_of(access, lane); i < access->size; i++, at++) {
        memory->changed[at] = bits[i] ^ memory->at_first;
        if (bits[i]) memory->origins[at / 4] = origin;
        if (access->memory->space == SHARED) memory->unwritten += __builtin_popcount(bits[i]);
    }
    if (access->memory->space == GLOBAL) __atomic_store_n(&memory->unwritten, 1, __ATOMIC_RELAXED);
}

INLINE void initialise_pieces(const Access *access, u32 size) {
    Definedness *memory = access->memory->definedness;
    u8 *changed = memory->changed + access->start, at_first = memory->at_first;
    u64 were_initialised = 0;
    EACH_LANE(l, access->lanes) {
        u64 before[2] = {0};
        memcpy(before, changed + access->offset[l], size);
        were_initialised += __builtin_popcountll(before[0]) + __builtin_popcountll(before[1]);
        memset(changed + access->offset[l], at_first, size);
    }
    if (access->memory->space == SHARED)
        memory->unwritten -= 8 * size * __builtin_popcount(access->lanes) - were_initialised;
}

void uninitialised_write(const Access *access, const Parcel *parcel) {
    Definedness *memory = access->memory->definedness;
    need_table(access, &memory->changed, memory->size);
    if (!(memory->store_sizes & access->size)) __atomic_fetch_or(&memory->store_sizes, access->size, __ATOMIC_RELAXED);
    WITH_CONSTANT_SIZE(access->size, initialise_pieces(access, SIZE));
    EACH_LANE(l, access->lanes & parcel->doubt.lanes) write_doubt(access, parcel, l);
}

void uninitialised_block_start(Block *block) {
    const Launch *launch = block->warps->launch;
    Definedness *shared = block->shared.definedness = &block->checks.shared;
    shared->size = block->shared.size, shared->at_first = 0xff;
    shared->unwritten = 8 * launch->request.dynamic_shared;
    for (u32 i = 0; i < launch->image->shared.count; i++)
        shared->unwritten += 8 * ITEMS(SharedVariable, launch->image, launch->image->shared)[i].size;
    if (shared->changed) memset(shared->changed, 0, shared->size);
    if (shared->origins) memset(shared->origins, 0, origin_bytes(shared));
    if (launch->has_reserved_shared) {
        shared->changed = shared->changed ?: take(block->warps->worker, shared->size);
        memset(shared->changed, 0xff, SHARED_START);
        shared->unwritten -= 8 * SHARED_START;
    }
    EACH_WARP(w, block) {
        Definedness *local = w->local.definedness = &w->checks.local;
        local->size = w->local.size, local->at_first = 0xff, local->unwritten = 1;
        if (w->checks.detouring) w->checks.detouring = 0, w->checks.watchers--;
        if (!w->checks.doubted_rows) continue;
        memset(w->checks.doubted_lanes, 0, row_count(w) * sizeof(u32));
        w->checks.doubted_rows = 0, w->checks.watchers--;
    }
}

void uninitialised_frame(Warp *w, u32 lanes, u32 start, u32 bytes) {
    Definedness *local = &w->checks.local;
    EACH_LANE(l, local->changed ? lanes : 0) {
        u64 at = (u64)l * w->launch->stack_bytes + start;
        memset(local->changed + at, 0, bytes);
        if (local->origins) memset(local->origins + at / 4, 0, bytes);
    }
}

/* A buffer that a launch has filled needs no tables. */
void uninitialised_launch_end(Launch *launch, const SimSpan *spans, u32 count) {
    for (const SimSpan *span = spans; span < spans + count; span++) {
        Buffer *buffer = deed_of(span) == WRITES ? buffer_at(launch->machine, span->address) : NULL;
        if (buffer && span->size == buffer->given.size && !buffer->definedness.origins)
            free_definedness(&buffer->definedness);
    }
}

/* ---- The host ---- */

/* The part of a live buffer that begins at an address, cut to a size. */
typedef struct {
    Buffer *buffer;
    Definedness *memory;
    u64 start, size;
} Stretch;

static Stretch stretch_at(SimMachine *machine, u64 address, u64 size) {
    Buffer *buffer = buffer_at(machine, address);
    if (!buffer || buffer->is_freed) return (Stretch){0};
    u64 start = address - buffer->given.address;
    return (Stretch){buffer, &buffer->definedness, start, MIN(size, buffer->given.size - start)};
}

void sim_host_wrote(SimMachine *machine, u64 address, u64 size) {
    Stretch to = stretch_at(machine, address, size);
    if (!to.size || !to.memory->unwritten) return;
    if (to.size == to.memory->size || !make_table(&to.memory->changed, to.memory->size))
        return free_definedness(to.memory);
    memset(to.memory->changed + to.start, to.memory->at_first, to.size);
}

static Origin origin_of_buffer(SimMachine *machine, const Buffer *buffer) {
    OriginRecord record = {FROM_MEMORY, .subject = buffer->given.address, .tag = buffer->given.tag};
    describe_array(&record, buffer_array(NULL, buffer));
    return find_or_add_origin(&machine->origins, &record);
}

void sim_host_copied(SimMachine *machine, u64 to_address, u64 from_address, u64 size) {
    Stretch to = stretch_at(machine, to_address, size), from = stretch_at(machine, from_address, to.size);
    if (!from.size || is_all_initialised(from.memory, from.start, from.size))
        return sim_host_wrote(machine, to_address, size);
    if (!make_table(&to.memory->changed, to.memory->size) || !make_table(&to.memory->origins, origin_bytes(to.memory)))
        return;
    Origin never_written = origin_of_buffer(machine, from.buffer);
    to.memory->unwritten = 1, to.memory->store_sizes |= from.memory->store_sizes;
    for (u64 step = 0; step < from.size; step++) {
        u64 i = to_address < from_address ? step : from.size - 1 - step; /* they may overlap */
        u8 bits = doubt_at(from.memory, from.start + i);
        if (bits)
            to.memory->origins[(to.start + i) / 4] = origin_stored_at(from.memory, from.start + i) ?: never_written;
        to.memory->changed[to.start + i] = bits ^ to.memory->at_first;
    }
}

/* Nothing says where a struct's padding is. It is taken to be a short gap that no arithmetic made, in memory that holds
 * members of several sizes, which comes again and again unless the struct is a single one. */
enum { LONGEST_PADDING = 15, LARGEST_STRUCT = 256 };

typedef struct {
    u64 first, bytes;
} Spoilt;

static Spoilt spoilt_in(Stretch stretch, SimUse use) {
    const Definedness *memory = stretch.memory;
    Spoilt spoilt = {0}, gaps = {0};
    u64 gap_count = 0, end = stretch.start + stretch.size;
    if (!stretch.size || !memory->unwritten || (use == SIM_USE_OPERAND && !memory->origins)) return spoilt;
    if (!memory->changed) return (Spoilt){stretch.start, stretch.size};
    for (u64 at = stretch.start; at < end; at++) {
        while (end - at > 256 && is_all_initialised(memory, at, 256)) at += 256;
        while (at < end && !doubt_at(memory, at)) at++;
        u64 first = at;
        Origin kinds = 0;
        for (; at < end && doubt_at(memory, at); at++) {
            if (origin_stored_at(memory, at) & COMPUTED && !(kinds & COMPUTED) && use == SIM_USE_OPERAND) first = at;
            kinds |= origin_stored_at(memory, at);
        }
        if (first == at || (use == SIM_USE_OPERAND && !(kinds & COMPUTED))) continue;
        bool is_mixed = kinds & BESIDE_A_VALUE || __builtin_popcount(memory->store_sizes) > 1;
        bool may_be_padding = use == SIM_USE_COPIED && !(kinds & COMPUTED) && at - first <= LONGEST_PADDING && is_mixed;
        Spoilt *among = may_be_padding ? &gaps : &spoilt;
        if (!among->bytes) among->first = first;
        among->bytes += at - first, gap_count += may_be_padding;
    }
    return !spoilt.bytes && gap_count == 1 && stretch.size > LARGEST_STRUCT ? gaps : spoilt;
}

bool sim_is_uninitialised(SimMachine *machine, u64 address, u64 size, SimUse use) {
    return spoilt_in(stretch_at(machine, address, size), use).bytes;
}

void sim_host_used(SimMachine *machine, u64 address, u64 size, SimUse use, const char *how, const SimPlace *where) {
    Stretch stretch = stretch_at(machine, address, size);
    Spoilt spoilt = spoilt_in(stretch, use);
    if (!spoilt.bytes) return;
    Origin origin = origin_stored_at(stretch.memory, spoilt.first);
    const OriginRecord *last = record_at(&machine->origins, origin >> ORIGIN_SHIFT);
    Finding *finding = new_host_finding("uninitialised", last->kernel ? last->kernel->info.name : "");
    if (!finding) return;
    Array array = buffer_array(NULL, stretch.buffer);
    Words element = element_name(&array, spoilt.first, 0);
    name_memory(finding, array.name.text);
    say(finding, "An uninitialised value reaches %s", how);
    if (where && where->line) say(finding, " at %s", host_place_name(where).text), add_host_place(finding, where);
    say(finding, ". It is %s%sbyte %s of %s, and %s in all %s so.", element.text, element.text[0] ? ", at " : "at ",
        grouped(spoilt.first).text, array.title.text, counted(spoilt.bytes, "byte").text,
        spoilt.bytes == 1 ? "is" : "are");
    if (last->kind == STORED && last->kernel) {
        say(finding, " `%s` stored it at %s.", last->kernel->info.name, place_name(last->kernel, last->in).text);
        add_place(finding, last->kernel, last->in);
    }
    if (origin) {
        say_origin(finding, machine, root_of(&machine->origins, origin));
    } else {
        say(finding, " Nothing has written it.");
        say_history(finding, machine, stretch.buffer->given.tag, false);
        advise(finding, "Write or zero all of it first, or use only the part that was written.");
    }
    deliver_finding(machine, finding);
}
