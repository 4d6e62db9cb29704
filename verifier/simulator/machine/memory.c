/* Finding what an address means, and moving bytes only where that is allowed. */
#include "machine.h"

void find_addresses(Warp *w, Space space, Operand base, s64 offset, u32 lanes, Parcel *parcel) {
    u64 *restrict address = parcel->address;
    const void *values = row(w, base);
    u64 window = space == SHARED  ? SHARED_WINDOW
                 : space == LOCAL ? LOCAL_WINDOW
                                  : 0,
        kept = window ? UINT32_MAX : UINT64_MAX;
    if (base & WIDE)
        EVERY_LANE(l) address[l] = ((((const u64 *)values)[l] + offset) & kept) + window;
    else
        EVERY_LANE(l) address[l] = ((((const u32 *)values)[l] + offset) & kept) + window;
    if (space == FRAME)
        EVERY_LANE(l) address[l] += frame_window(w, l);
}

/* ---- Bounds ---- */

INLINE u32 size_of(const Launch *launch, const SharedVariable *variable) {
    return variable->is_dynamic ? launch->request.dynamic_shared : variable->size;
}

u64 shared_address(const Launch *launch, u32 offset) {
    const SharedVariable *variables = ITEMS(SharedVariable, launch->image, launch->image->shared);
    u32 tag = launch->image->shared.count;
    while (tag && offset - variables[tag - 1].offset >= size_of(launch, &variables[tag - 1])) tag--;
    return SHARED_WINDOW + ((tag ? tag - 1 : 0) << SHARED_OFFSET_BITS) + offset;
}

INLINE bool shared_bounds(const Warp *w, u32 address, Bounds *bounds) {
    const Launch *launch = w->launch;
    u32 rank = address >> SHARED_RANK_SHIFT, tag = (address >> SHARED_OFFSET_BITS) % SHARED_TAGS;
    if (rank > launch->cluster_blocks || tag >= launch->image->shared.count) return false;
    const SharedVariable *variable = &ITEMS(SharedVariable, launch->image, launch->image->shared)[tag];
    Block *block = rank ? w->block->cluster->blocks[rank - 1] : w->block;
    u64 start = SHARED_WINDOW + (address >> SHARED_OFFSET_BITS << SHARED_OFFSET_BITS) + variable->offset;
    *bounds = (Bounds){&block->shared, start, size_of(launch, variable), variable->offset};
    return true;
}

static Memory *memory_of(Worker *worker, Buffer *buffer) {
    Memory **place = &buffer->memories[worker->index];
    if (*place) return *place;
    const Launch *launch = worker->launch;
    bool may_change =
        buffer->given.is_writable && (launch->writes_anywhere || buffer->written_in == launch->machine->launches);
    Memory *memory = take(worker, sizeof *memory);
    *memory = (Memory){GLOBAL, buffer->given.data, buffer->given.size, buffer,
                       NULL,   may_change,         worker->memories,   &buffer->definedness};
    return worker->memories = *place = memory;
}

/* `hint` tells apart the places in the code that ask, since each mostly asks about one buffer. */
INLINE bool global_bounds(Worker *worker, u32 hint, u64 address, Bounds *bounds) {
    Memory **recent = &worker->recent[hint % 16];
    if (!*recent || address - (*recent)->buffer->given.address >= (*recent)->size) {
        Buffer *buffer = buffer_at(worker->launch->machine, address);
        if (!buffer) return false;
        *recent = memory_of(worker, buffer);
    }
    *bounds = (Bounds){*recent, (*recent)->buffer->given.address, (*recent)->size};
    return true;
}

INLINE bool bounds_of(Warp *w, u32 hint, u32 lane, u64 address, Bounds *bounds) {
    if (in_window(address, SHARED_WINDOW)) return shared_bounds(w, address, bounds);
    if (in_window(address, LOCAL_WINDOW)) return local_bounds(w, lane, address, bounds);
    return global_bounds(w->worker, hint, address, bounds);
}

bool find_bounds(Warp *w, u32 lane, u64 address, Bounds *bounds) { return bounds_of(w, 0, lane, address, bounds); }

/* Announces whatever is wrong with a lane's access. */
INLINE bool is_allowed(Warp *w, const Instruction *in, u32 lane, u32 thread, u64 address, u32 size, Deed deed,
                       Bounds *bounds) {
    bool is_inside = bounds_of(w, pc_of(w, in), lane, address, bounds) && address - bounds->address < bounds->size &&
                     size <= bounds->size - (address - bounds->address);
    const Memory *memory = is_inside ? bounds->memory : NULL;
    const Buffer *buffer = memory ? memory->buffer : NULL, *home = w->launch->homes[in->home];
    Stray why = !is_inside || (buffer && home && buffer != home)        ? STRAY_OUTSIDE
                : buffer && buffer->is_freed                            ? STRAY_FREED
                : buffer && deed != READS && !buffer->given.is_writable ? STRAY_READ_ONLY
                : memory->block && !memory->block->live_warps           ? STRAY_EXITED
                : memory->space == LOCAL && deed == UPDATES             ? STRAY_NOT_ATOMIC
                                                                        : STRAY_NONE;
    if (RARELY(address & (size - 1))) on_stray_access(w, in, thread, STRAY_MISALIGNED, deed, address, size);
    if (RARELY(why)) on_stray_access(w, in, thread, why, deed, address, size);
    return !why && !(address & (size - 1));
}

/* Takes the offsets in `access` as they are, from `start`, and makes them count from the lowest. False if one of them
 * is misaligned or beyond `last`. */
INLINE bool settle_offsets(Access *access, u64 start, u32 last, u32 skew) {
    u32 *restrict offset = access->offset, low = UINT32_MAX, high = 0, all_bits = 0;
    EVERY_LANE(l) low = MIN(low, offset[l]), high = MAX(high, offset[l]), all_bits |= offset[l] + skew;
    if (high > last || all_bits & (access->size - 1)) return false;
    EVERY_LANE(l) offset[l] -= low;
    access->start = start + low, access->span = high - low + access->size;
    return true;
}

INLINE void stand_in_for_idle_lanes(u32 *restrict offset, u32 lanes) {
    u32 own = offset[first_lane(lanes)];
    if (lanes != ALL_LANES)
        EVERY_LANE(l) offset[l] = lanes & LANE_BIT[l] ? offset[l] : own;
}

INLINE void open_access(Access *access, Warp *w, const Instruction *in, Memory *memory, u32 lanes, const Parcel *parcel,
                        Deed deed) {
    access->w = w, access->in = in, access->memory = memory, access->lanes = lanes, access->size = parcel->size,
    access->by = parcel->by, access->is_echo = parcel->is_echo;
    access->is_late = parcel->flight && memory->space == SHARED, access->is_written = deed != READS;
}

/* Lanes mostly use one array, so the first lane's is tried for all at once. Gives `access` those that are in it, or
 * returns false if the first may not make its access. */
INLINE bool locate(Warp *w, const Instruction *in, u32 lanes, const Parcel *parcel, Deed deed, Access *access) {
    u32 lane = first_lane(lanes), size = parcel->size;
    u64 address = parcel->address[lane];
    Bounds bounds;
    if (!is_allowed(w, in, lane, parcel->by ? first_lane(parcel->by) : lane, address, size, deed, &bounds))
        return false;
    Memory *memory = bounds.memory;
    open_access(access, w, in, memory, memory->space == LOCAL ? lanes_with_like_frames(w, lanes, address) : lanes,
                parcel, deed);

    /* Offsets have 32 bits, so of a huge array only a part is tried. */
    u64 skipped = address - bounds.address > 1 << 30 ? address - bounds.address - (1 << 30) : 0,
        base = bounds.address + skipped;
    u32 last = MIN(bounds.size - skipped - size, INT32_MAX), *restrict offset = access->offset;
    EVERY_LANE(l) offset[l] = MIN(parcel->address[l] - base, UINT32_MAX);
    stand_in_for_idle_lanes(offset, access->lanes);
    if (RARELY(!settle_offsets(access, bounds.offset + skipped, last, base))) {
        EACH_LANE(l, access->lanes) access->lanes &= ~((u32)(offset[l] > last || parcel->address[l] & (size - 1)) << l);
        stand_in_for_idle_lanes(offset, access->lanes);
        settle_offsets(access, bounds.offset + skipped, last, base);
    }
    if (memory->space == LOCAL) {
        EVERY_LANE(l) offset[l] += l * w->launch->stack_bytes;
        access->span += (LANES - 1) * w->launch->stack_bytes;
    }
    if (RARELY(in->flags & (ATOMIC | READS_FLAG)) && memory->space == GLOBAL) go_alone(w->worker);
    if (RARELY(memory->block && memory->block != w->block)) on_peer_access(access, deed);
    if (RARELY(access->is_late))
        *APPENDED(w->worker, parcel->flight->legs, parcel->flight->count, parcel->flight->capacity) = *access;
    if (deed != READS && memory->space == GLOBAL && w->launch->most_workers > 1) back_up(access);
    return true;
}

/* The inner loop of most tiled kernels: all lanes are well inside one of their block's variables. This does what
 * `find_addresses` and `locate` would, in 32 bits, or returns false. */
INLINE bool locate_in_tile(Warp *w, const Instruction *in, Operand base, u32 lanes, const Parcel *parcel, Deed deed,
                           Access *access) {
    if (in->space != SHARED || base & WIDE || in->flags & OBSERVES || parcel->flight) return false;
    const Launch *launch = w->launch;
    const u32 *addresses = row(w, base);
    u32 tag = (addresses[first_lane(lanes)] + (u32)in->offset) >> SHARED_OFFSET_BITS;
    if (tag >= launch->image->shared.count) return false;
    const SharedVariable *variable = &ITEMS(SharedVariable, launch->image, launch->image->shared)[tag];
    u32 shift = in->offset - (tag << SHARED_OFFSET_BITS) - variable->offset, size = size_of(launch, variable);
    open_access(access, w, in, &w->block->shared, lanes, parcel, deed);
    EVERY_LANE(l) access->offset[l] = addresses[l] + shift;
    stand_in_for_idle_lanes(access->offset, lanes);
    return size >= parcel->size && settle_offsets(access, variable->offset, size - parcel->size, variable->offset);
}

/* ---- Moving ---- */

/* Eight lanes mostly read words in a row, or all the same one. A load and a permute then do for eight loads. */
INLINE bool gather_neighbours(const Access *access, const u8 *from, u8 *to) {
#if defined(__AVX2__) && !defined(__clang__)
    typedef u32 Eight __attribute__((vector_size(32), aligned(1)));
    const Memory *memory = access->memory;
    if (access->start + access->span + sizeof(Eight) > memory->size + (memory->space == SHARED ? ROW_BYTES : 0))
        return false;
    Eight steps[LANES / 8], all = {0};
#pragma GCC unroll 4
    for (int i = 0; i < LANES / 8; i++) all |= steps[i] = ((const Eight *)access->offset)[i] - access->offset[8 * i];
    typedef long long Bits __attribute__((vector_size(32)));
    if (!__builtin_ia32_ptestz256((Bits)all, (Bits)((Eight){0} - (u32)sizeof(Eight)))) return false;
#pragma GCC unroll 4
    for (int i = 0; i < LANES / 8; i++)
        ((Eight *)to)[i] = __builtin_shuffle(*(const Eight *)(from + access->offset[8 * i]), steps[i] >> 2);
    return true;
#else
    return false;
#endif
}

INLINE void gather(const Access *access, Parcel *parcel) {
    const u8 *from = access->memory->data + access->start;
    u8 *restrict to = parcel->data;
    if (access->lanes != ALL_LANES) {
        WITH_CONSTANT_SIZE(access->size,
                           EACH_LANE(l, access->lanes) memcpy(to + l * SIZE, from + access->offset[l], SIZE));
        return;
    }
    if (access->size == 4 && gather_neighbours(access, from, to)) return;
    WITH_CONSTANT_SIZE(access->size,
                       _Pragma("GCC unroll 8") EVERY_LANE(l) memcpy(to + l * SIZE, from + access->offset[l], SIZE));
}

INLINE void scatter(const Access *access, const Parcel *parcel) {
    Warp *w = access->w;
    u8 *to = access->memory->data + access->start;
    if (RARELY(has_trait(w->launch, TRAIT_POLLS | TRAIT_HAS_GATES)))
        EACH_LANE(l, access->lanes)
            w->worker->changes += differ(to + access->offset[l], PIECE(parcel, l), access->size);
    WITH_CONSTANT_SIZE(access->size, EACH_LANE_IN_ORDER(w, l, access->lanes)
                                         memcpy(to + access->offset[l], parcel->data + l * SIZE, SIZE));
}

void load(Warp *w, const Instruction *in, u32 lanes, Parcel *parcel) {
    for (Access access; lanes; lanes &= ~access.lanes) {
        if (locate(w, in, lanes, parcel, READS, &access)) {
            gather(&access, parcel);
            on_read(&access, parcel);
        } else { /* zeros end loops, and are safe as indices */
            access.lanes = lanes & -lanes;
            memset(PIECE(parcel, first_lane(lanes)), 0, parcel->size);
        }
    }
}

void store(Warp *w, const Instruction *in, u32 lanes, const Parcel *parcel) {
    for (Access access; lanes; lanes &= ~access.lanes) {
        if (locate(w, in, lanes, parcel, WRITES, &access)) {
            on_write(&access, parcel, WRITES);
            scatter(&access, parcel);
        } else {
            access.lanes = lanes & -lanes;
        }
    }
}

void load_at(Warp *w, const Instruction *in, Operand base, u32 lanes, Parcel *parcel) {
    Access access;
    if (locate_in_tile(w, in, base, lanes, parcel, READS, &access)) {
        gather(&access, parcel);
        on_read(&access, parcel);
    } else {
        find_addresses(w, in->space, base, in->offset, lanes, parcel);
        load(w, in, lanes, parcel);
    }
}

void store_at(Warp *w, const Instruction *in, Operand base, u32 lanes, Parcel *parcel) {
    Access access;
    if (locate_in_tile(w, in, base, lanes, parcel, WRITES, &access)) {
        on_write(&access, parcel, WRITES);
        scatter(&access, parcel);
    } else {
        find_addresses(w, in->space, base, in->offset, lanes, parcel);
        store(w, in, lanes, parcel);
    }
}

void update(Warp *w, const Instruction *in, u32 lanes, const Parcel *operands, Parcel *old, Change *change,
            Survivors survivors) {
    Parcel new;
    open_parcel(&new, operands->size), open_parcel(old, operands->size);
    memset(old->data, 0, LANES * old->size);
    for (Access access; lanes;) {
        u32 group = locate(w, in, lanes, operands, UPDATES, &access) ? access.lanes : 0;
        lanes &= ~(group ?: lanes & -lanes);
        if (group) on_updates(&access);
        EACH_LANE_IN_ORDER(w, l, group) {
            u8 *place = access.memory->data + offset_of(&access, l);
            access.lanes = 1u << l;
            memcpy(PIECE(old, l), place, old->size);
            on_update_read(&access, old);
            memcpy(PIECE(&new, l), PIECE(old, l), old->size);
            change(w, in, l, access.memory, PIECE(&new, l), PIECE(operands, l));
            if (survivors == ALL_SURVIVE) spread_doubt(&new, old, l);
            if (survivors >= SURVIVE_UNDER_ZEROS)
                keep_doubt(&new, old, l, PIECE(operands, l), survivors == SURVIVE_UNDER_ONES);
            spread_doubt(&new, operands, l);
            on_write(&access, &new, UPDATES);
            w->worker->changes += differ(place, PIECE(&new, l), new.size);
            memcpy(place, PIECE(&new, l), new.size);
        }
    }
}

/* ---- Flights ---- */

static void land_legs(Flight *flight, Warp *w, u32 lanes, Block *block, s32 agent) {
    u32 kept = 0;
    for (Access *leg = flight->legs; leg < flight->legs + flight->count; leg++) {
        u32 landing = w && leg->w != w ? 0 : !leg->by ? leg->lanes & lanes : leg->by & lanes ? leg->lanes : 0;
        if (landing) on_landing(leg, landing, block, agent);
        if ((leg->lanes &= ~landing) && &flight->legs[kept++] != leg) flight->legs[kept - 1] = *leg;
    }
    flight->count = kept;
}

void land(Flight *flight, Warp *w, u32 lanes) { land_legs(flight, w, lanes, w->block, -1); }

void land_by_agent(Flight *flight, Block *block, u32 agent, Gate *gate) {
    land_legs(flight, NULL, ALL_LANES, block, agent);
    on_agent_arrival(block, agent, gate);
}

void free_flight(Flight *flight) {
    give_back(flight->legs);
    *flight = (Flight){0};
}
