/* `wgmma` and `setmaxnreg`.
 *
 * Each warp works out its 16 rows of a product at once. To the checks, the product goes on until it is waited for: its
 * reads of shared memory are in flight, and its registers are watched. A product needs all four warps, so
 * a wait ends the reads of them all, and comes after what each did before it. CUTLASS relies on that where one thread
 * releases a buffer for its warpgroup.
 */
#include "checks/accumulators.h"
#include "fragments.h"

enum { WARPS = 4, REGISTER_FILE = 65536, PIECE_BYTES = MAX_ACCESS };

/* What the four warps issued between two commits. */
typedef struct {
    Flight flight;
    Gate gate;
} Group;

struct MatrixWork {
    u32 issued;            /* products */
    u32 committed, waited; /* groups */
    u32 registers;         /* of each thread, once `setmaxnreg` has changed that */
    bool has_uncommitted;
    BusyRegisters busy;
    /* The warpgroup's first warp keeps these. */
    Group *groups; /* from number `first` on */
    u32 first, landed, count, capacity;
};

static void forget_products(Block *block) {
    EACH_WARP(w, block) {
        MatrixWork *work = w->matrix_work;
        if (!work) continue;
        for (u32 i = 0; i < work->count; i++)
            free_flight(&work->groups[i].flight), on_gate_reset(w->worker, &work->groups[i].gate);
        accumulators_block_end(w, &work->busy);
        *work = (MatrixWork){.busy = work->busy, .groups = work->groups, .capacity = work->capacity};
    }
}

static MatrixWork *work_of(Warp *w) {
    at_block_end(w->block, forget_products);
    return w->matrix_work ?: (w->matrix_work = take(w->worker, sizeof(MatrixWork)));
}

BusyRegisters *busy_registers(Warp *w) { return &w->matrix_work->busy; }

static Warp *leader_of(Warp *w, const Instruction *in, u32 lane) {
    if ((w->index / WARPS + 1) * WARPS * LANES > w->launch->threads)
        fault(w, in, lane, SIM_FAULTED, "runs `wgmma`, which needs a whole warpgroup of 128 threads, in a block of %u",
              w->launch->threads);
    return w - w->index % WARPS;
}

static Group *group_of(Warp *leader, u32 number) {
    MatrixWork *work = work_of(leader);
    while (work->first + work->count <= number)
        *APPENDED(leader->worker, work->groups, work->count, work->capacity) = (Group){0};
    return &work->groups[number - work->first];
}

/* ---- Matrices in shared memory ---- */

typedef struct {
    u32 start, leading, stride; /* in bytes */
    u32 span, first_row;        /* of the swizzle's pattern; a span of one piece is no swizzle */
} Descriptor;

static Descriptor descriptor_from(u64 bits) {
    static const u32 SPANS[] = {PIECE_BYTES, 128, 64, 32};
    return (Descriptor){(bits & 0x3fff) << 4, (bits >> 16 & 0x3fff) << 4, (bits >> 32 & 0x3fff) << 4, SPANS[bits >> 62],
                        bits >> 49 & 7};
}

/* Of a line's piece. A line runs along the depth, or if the matrix is transposed, across it. */
INLINE u32 offset_of_piece(const Descriptor *d, bool is_transposed, u32 line, u32 piece) {
    bool swaps = is_transposed && d->span == PIECE_BYTES;
    u32 eight_lines = swaps ? d->leading : d->stride, next_span = swaps ? d->stride : d->leading,
        along = piece * PIECE_BYTES;
    u32 at = d->start + line / 8 * eight_lines + line % 8 * d->span + (along >> __builtin_ctz(d->span)) * next_span +
             (along & (d->span - 1));
    return at ^ (((at >> 7) - d->first_row) << 4 & (d->span - 1));
}

/* One word for each element. */
static void widen(const u8 *restrict bytes, u32 bits, u32 pieces, u32 *restrict words) {
    for (u32 piece = 0; piece < pieces; piece++, bytes += PIECE_BYTES, words += 8 * PIECE_BYTES / bits) {
        if (bits == 32) memcpy(words, bytes, PIECE_BYTES);
        if (bits == 16)
            for (int i = 0; i < PIECE_BYTES / 2; i++) words[i] = ((const u16 *)bytes)[i];
        if (bits == 8)
            for (int i = 0; i < PIECE_BYTES; i++) words[i] = bytes[i];
        if (bits == 1)
            for (int i = 0; i < 8 * PIECE_BYTES; i++) words[i] = bytes[i / 8] >> i % 8;
    }
}

/* Reads the rows of A, or the columns of B, from `first` on. The tile gets one line after another. With no
 * flight, the reads are only checked. */
static void read_described(Warp *w, const Instruction *in, const Fragment *f, Operand descriptor, bool is_transposed,
                           u32 first, Flight *flight, Tile *tile) {
    const Descriptor d = descriptor_from(get(w, descriptor, 0));
    u64 origin = shared_address(w->launch, d.start) - d.start;
    u32 elements = 8 * PIECE_BYTES / f->bits, pieces = tile->size / elements;
    u32 in_a_line = (is_transposed ? f->lines : f->length) / elements;
    u32 line = is_transposed ? 0 : first, first_piece = is_transposed ? first / elements : 0, piece = 0;
    for (u32 done = 0; done < pieces; done += LANES) {
        Parcel parcel;
        open_parcel(&parcel, PIECE_BYTES);
        parcel.by = 1, parcel.flight = flight, parcel.is_echo = !flight;
        EVERY_LANE(l) {
            parcel.address[l] = origin + offset_of_piece(&d, is_transposed, line, first_piece + piece);
            if (++piece == in_a_line) piece = 0, line++;
        }
        u32 count = MIN(pieces - done, LANES);
        load(w, in, low_bits(count), &parcel);
        widen(parcel.data, f->bits, count, tile->words + done * elements);
        EACH_LANE(l, parcel.doubt.lanes) {
            for (u32 i = 0; i < elements; i++) {
                u64 doubted = value_at(parcel.doubt.bits + l * PIECE_BYTES + i * f->bits / 8, MAX(f->bits / 8, 1));
                if (doubted >> i * f->bits % 8 & low_bits(f->bits))
                    doubt_element(tile, (done + l) * elements + i, parcel.doubt.origin[l]);
            }
        }
    }
}

static void read_described_a(Warp *w, const Instruction *in, const Fragment *f, Operand descriptor, bool is_transposed,
                             Flight *flight, Tile *a) {
    u32 first = w->index % WARPS * ROWS;
    if (is_transposed) return read_described(w, in, f, descriptor, true, first, flight, a);
    NEW_TILE(rows, a->size);
    read_described(w, in, f, descriptor, false, first, flight, &rows);
    for (u32 k = 0; k < f->length; k++) {
        for (u32 r = 0; r < ROWS; r++) a->words[k * ROWS + r] = rows.words[r * f->length + k];
        for (u32 r = 0; rows.is_doubted && r < ROWS; r++)
            if (rows.doubts[r * f->length + k]) doubt_element(a, k * ROWS + r, rows.doubts[r * f->length + k]);
    }
}

/* ---- Products ---- */

/* The operands after D, C and A. */
enum { B_DESCRIPTOR, METADATA, SELECTOR, ACCUMULATES, A_SIGN, B_SIGN, A_TRANSPOSED, B_TRANSPOSED };

/* All four warps read the same B, and the first to do so keeps it in flight for the others. */
static bool is_first_to_issue(const Warp *w, Warp *leader) {
    for (Warp *other = leader; other < leader + WARPS; other++)
        if (work_of(other)->issued > w->matrix_work->issued) return false;
    return true;
}

void together_warpgroup_multiply(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    const MatrixForm *form = (const MatrixForm *)in->table;
    const Fragment of_a = fragment_of(form, MATRIX_A), of_b = fragment_of(form, MATRIX_B),
                   of_d = fragment_of(form, MATRIX_D);
    const Operand *a_operands = in->operand + 2 * form->registers[MATRIX_D],
                  *rest = a_operands + (form->registers[MATRIX_A] ?: 1);
    MatrixWork *work = work_of(w);
    Warp *leader = leader_of(w, in, first_lane(lanes));
    Flight *flight = &group_of(leader, work->committed)->flight;
    Product product = product_of(w, form);

    NEW_TILE(stored, ROWS * of_a.length);
    if (form->registers[MATRIX_A])
        read_fragment(w, &of_a, a_operands, &stored);
    else
        read_described_a(w, in, &of_a, *a_operands, get(w, rest[A_TRANSPOSED], 0), flight, &stored);
    if (get(w, rest[A_SIGN], 0) != get(w, rest[B_SIGN], 0))
        for (u32 i = 0; i < stored.size; i++) stored.words[i] ^= 1u << (of_a.bits - 1);
    NEW_TILE(expanded, ROWS * form->depth);
    u16 present[MOST_DEPTH];
    if (form->is_sparse) expand_sparse(w, in, rest + METADATA, &stored, &expanded, present), product.present = present;

    NEW_TILE(b, form->depth * form->columns);
    bool is_transposed = get(w, rest[B_TRANSPOSED], 0);
    read_described(w, in, &of_b, rest[B_DESCRIPTOR], is_transposed, 0, is_first_to_issue(w, leader) ? flight : NULL,
                   &b);
    work->issued++, work->has_uncommitted = true;
    if (!is_transposed) product.b_column_step = form->depth, product.b_depth_step = 1;

    NEW_TILE(sums, ROWS * form->columns);
    if (get(w, rest[ACCUMULATES], first_lane(lanes)))
        read_fragment(w, &of_d, in->operand, &sums);
    else
        memset(sums.words, 0, sums.size * sizeof *sums.words);
    multiply_tiles(&product, form->is_sparse ? &expanded : &stored, &b, &sums);
    write_fragment(w, &of_d, in->operand, &sums);
    accumulators_issued(w, in, work->committed, form->registers[MATRIX_D], a_operands, form->registers[MATRIX_A]);
}

void together_commit_products(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    MatrixWork *work = work_of(w);
    if (work->has_uncommitted) on_arrival(w, lanes, &group_of(w - w->index % WARPS, work->committed)->gate, true);
    work->committed++, work->has_uncommitted = false;
    w->worker->changes++;
}

/* A warp's last group stays, for those of its lanes that come to the wait later. */
static void drop_old_groups(Warp *leader) {
    MatrixWork *kept = work_of(leader);
    u32 waited = UINT32_MAX, dropped = 0;
    for (Warp *w = leader; w < leader + WARPS; w++) waited = MIN(waited, work_of(w)->waited);
    for (; kept->first + dropped + 1 < waited; dropped++) on_gate_reset(leader->worker, &kept->groups[dropped].gate);
    memmove(kept->groups, kept->groups + dropped, (kept->count -= dropped) * sizeof(Group));
    kept->first += dropped;
}

void op_wait_for_products(Warp *w, const Instruction *in, u32 lanes) {
    MatrixWork *work = work_of(w);
    u32 spared = get(w, in->operand[0], 0), due = work->committed - MIN(spared, work->committed);
    if (!due || due < work->waited) return;
    Warp *leader = leader_of(w, in, first_lane(lanes));
    for (Warp *other = leader; other < leader + WARPS; other++)
        if (work_of(other)->committed < due) return retry_later(w);
    for (MatrixWork *kept = work_of(leader); kept->landed < due; kept->landed++) {
        Group *group = group_of(leader, kept->landed);
        land_by_agent(&group->flight, w->block, w->index / WARPS, &group->gate);
        free_flight(&group->flight);
        on_opening(w->worker, &group->gate);
    }
    on_passage(w, lanes, &group_of(leader, due - 1)->gate);
    accumulators_waited(w, work->waited = due);
    drop_old_groups(leader);
    w->worker->changes++;
}

/* Waits for other warps to give up theirs. The pool is taken to be the whole register file, which is the most that a
 * block can have been given. */
void op_set_registers(Warp *w, const Instruction *in, u32 lanes) {
    u32 wanted = get(w, in->operand[0], 0), at_first = w->launch->image->registers, taken = wanted * LANES;
    EACH_WARP(other, w->block) taken += other != w && other->live ? (work_of(other)->registers ?: at_first) * LANES : 0;
    if (wanted > (work_of(w)->registers ?: at_first) && taken > REGISTER_FILE) return retry_later(w);
    work_of(w)->registers = wanted;
    w->worker->changes++;
}
