/* Tensor-core instructions. The table says which element of a matrix each lane holds where; matrix.py makes it. */
#include "machine/machine.h"
#include "numbers.h"

enum Element { F16, BF16, TF32, F32, F64, S8, U8, S4, U4, S32, B1 };
static const u8 BITS[] = {[F16] = 16, [BF16] = 16, [TF32] = 32, [F32] = 32, [F64] = 64, [S8] = 8,
                          [U8] = 8,   [S4] = 4,    [U4] = 4,    [S32] = 32, [B1] = 1};

#define MAX_ELEMENTS 4096

typedef struct {
    u32 element, rows, columns, registers;
    u32 place[]; /* row * columns + column, for each element of each register, for each lane */
} Fragment;

static u32 per_register(const Fragment *f) { return MAX(32 / BITS[f->element], 1); }
static const Fragment *after(const Fragment *f) {
    return (const Fragment *)(f->place + f->registers * per_register(f) * LANES);
}

/* Doubles hold every element and every product of narrower ones exactly. */
static void unpack_matrix(const Warp *w, const Fragment *f, const Operand *operands, f64 *matrix) {
    const u32 *place = f->place;
    for (u32 r = 0; r < f->registers; r++) {
        const u32 *words = row(w, operands[r]);
        for (u32 shift = 0; shift < 32; shift += BITS[f->element], place += LANES) {
            f64 values[LANES];
#define VALUES(element, value)            \
    case element:                         \
        EVERY_LANE(l) {                   \
            u32 bits = words[l] >> shift; \
            values[l] = value;            \
        }                                 \
        break
            switch ((enum Element)f->element) {
                VALUES(F16, f16_value(bits));
                VALUES(BF16, bf16_value(bits));
                VALUES(TF32, f32_value(bits & ~0x1fffu));
                VALUES(F32, f32_value(bits));
                VALUES(S8, (s8)bits);
                VALUES(U8, (u8)bits);
                VALUES(S4, (s32)(bits << 28) >> 28);
                VALUES(U4, (s32)(bits & 15));
                VALUES(S32, (s32)bits);
                VALUES(B1, (s32)(bits & 1));
            case F64: memcpy(values, words, sizeof values);
            }
            EVERY_LANE(l) matrix[place[l]] = values[l];
        }
    }
}

static void pack_matrix(Warp *w, const Fragment *f, const Operand *operands, const f64 *matrix, u32 lanes, bool saturates) {
    const u32 *place = f->place;
    for (u32 r = 0; r < f->registers; r++, place += per_register(f) * LANES) {
        EACH_LANE(l, lanes) {
            f64 value = matrix[place[l]];
            u64 bits;
            if (f->element == F32)
                bits = f32_bits(value);
            else if (f->element == F16)
                bits = f16_bits(value) | f16_bits(matrix[place[LANES + l]]) << 16;
            else if (f->element == F64)
                bits = f64_bits(value);
            else
                bits = (s64)(saturates ? CLAMP(value, INT32_MIN, INT32_MAX) : value);
            set(w, operands[r], l, bits);
        }
    }
}

enum Product { PLAIN, SATURATING, DIFFERING_BITS };

/* Operands and fragments: D, A, B, C. The sum is rounded once, where hardware truncates some partial sums. */
void together_multiply(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    const Fragment *fd = (const Fragment *)in->table, *fa = after(fd), *fb = after(fa), *fc = after(fb);
    f64 a[MAX_ELEMENTS], b[MAX_ELEMENTS], c[MAX_ELEMENTS];
    const Operand *operands = in->operand + fd->registers;
    unpack_matrix(w, fa, operands, a);
    unpack_matrix(w, fb, operands + fa->registers, b);
    unpack_matrix(w, fc, operands + fa->registers + fb->registers, c);
    u32 depth = fa->columns, columns = fb->columns;
    for (u32 i = 0; i < fa->rows; i++) {
        for (u32 j = 0; j < columns; j += 8) {
            f64 sums[8];
            memcpy(sums, &c[i * columns + j], sizeof sums);
            for (u32 k = 0; k < depth; k++) {
                const f64 left = a[i * depth + k], *right = &b[k * columns + j];
                if (in->detail == DIFFERING_BITS)
                    for (int n = 0; n < 8; n++) sums[n] += left != right[n];
                else
                    for (int n = 0; n < 8; n++) sums[n] = fma(left, right[n], sums[n]);
            }
            memcpy(&c[i * columns + j], sums, sizeof sums);
        }
    }
    pack_matrix(w, fd, in->operand, c, lanes, in->detail == SATURATING);
}

/* ---- wmma.load and wmma.store. `detail` says whether memory is column-major. ---- */

#define TILE_ALIGNMENT 16 /* CUDA asks for 32 bytes of the address, but correct code with padded rows has only 16 */

/* Sets the address of each lane's element, given that of its matrix. */
static void locate(const Instruction *in, const Fragment *f, const u32 *place, const Parcel *start, u64 stride,
                   Parcel *parcel) {
    EVERY_LANE(l) {
        u64 i = place[l] / f->columns, j = place[l] % f->columns;
        parcel->address[l] = start->address[l] + (in->detail ? j * stride + i : i * stride + j) * BITS[f->element] / 8;
    }
}

static void transfer(Warp *w, u32 lanes, Deed deed) {
    u32 lane = first_lane(lanes);
    const Instruction *in = w->at[lane];
    const Fragment *f = (const Fragment *)in->table;
    const Operand *registers = in->operand + (deed == WRITES);
    u64 stride = get(w, in->operand[f->registers + 1], lane);
    Parcel start, part, whole;
    find_addresses(w, in->space, in->operand[deed == WRITES ? 0 : f->registers], in->offset, lanes, &start);
    u64 second_line = start.address[lane] + stride * BITS[f->element] / 8;
    u64 suspect = start.address[lane] % TILE_ALIGNMENT ? start.address[lane] : second_line;
    if (suspect % TILE_ALIGNMENT) on_stray_access(w, in, lane, STRAY_MISALIGNED, deed, suspect, TILE_ALIGNMENT);

    u32 step = BITS[f->element] < 8 ? per_register(f) : 1; /* elements below a byte always lie side by side */
    u32 size = step * BITS[f->element] / 8;
    for (u32 r = 0; r < f->registers; r++) {
        open_parcel(&whole, registers[r] & WIDE ? 8 : 4);
        if (deed == WRITES) pack(&whole, 0, whole.size, w, registers[r], lanes);
        for (u32 e = 0; e < per_register(f); e += step) {
            open_parcel(&part, size);
            locate(in, f, f->place + (r * per_register(f) + e) * LANES, &start, stride, &part);
            if (deed == READS) {
                load(w, in, lanes, &part);
                EACH_LANE(l, lanes) move_bytes(&whole, l, e * size, &part, l, 0, size);
            } else {
                EACH_LANE(l, lanes) move_bytes(&part, l, 0, &whole, l, e * size, size);
                store(w, in, lanes, &part);
            }
        }
        if (deed == READS) unpack(&whole, 0, whole.size, false, w, registers[r], lanes);
    }
    on_meeting(w, lanes);
}

void together_load_fragment(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    transfer(w, lanes, READS);
}

void together_store_fragment(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    transfer(w, lanes, WRITES);
}

/* ---- 8 by 8 matrices of 16-bit elements, of which lane l holds two from row l / 4 ---- */

/* The matrix is the 128 bytes of `from` that begin at `start`. */
static void deal(Warp *w, Operand result, const Parcel *from, u32 start, bool transposed, u32 lanes) {
    Parcel pairs;
    open_parcel(&pairs, 4);
    EVERY_LANE(l) {
        for (u32 half = 0; half < 2; half++) {
            u32 at = start + 2 * (transposed ? (l % 4 * 2 + half) * 8 + l / 4 : 2 * l + half);
            move_bytes(&pairs, l, 2 * half, from, at / from->size, at % from->size, 2);
        }
    }
    unpack(&pairs, 0, 4, false, w, result, lanes);
}

/* Each of the first 8 * `count` lanes gives the address of one row. `detail` transposes. */
void together_load_matrices(Warp *w, u32 lanes) {
    const Instruction *in = w->at[first_lane(lanes)];
    Parcel rows;
    open_parcel(&rows, 16);
    find_addresses(w, in->space, in->operand[in->count], in->offset, lanes, &rows);
    load(w, in, lanes & low_bits(8 * in->count), &rows);
    for (u32 i = 0; i < in->count; i++) deal(w, in->operand[i], &rows, 128 * i, in->detail, lanes);
    on_meeting(w, lanes);
}

void together_transpose(Warp *w, u32 lanes) {
    const Instruction *in = w->at[first_lane(lanes)];
    Parcel given;
    open_parcel(&given, 4);
    pack(&given, 0, 4, w, in->operand[1], ALL_LANES);
    deal(w, in->operand[0], &given, 0, true, lanes);
}
