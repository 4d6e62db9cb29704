/* Tensor-core instructions. The table says which element of a matrix each lane holds where; matrix.py makes it. */
#include "machine.h"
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
static void unpack(const Warp *w, const Fragment *f, const Operand *operands, f64 *matrix) {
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

static void pack(Warp *w, const Fragment *f, const Operand *operands, const f64 *matrix, u32 lanes, bool saturates) {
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
/* A fragment is spread over all 32 lanes, so here those that have exited or never existed are missed. */
static void check_whole_warp(Warp *w, u32 lanes) {
    if (lanes == ALL_LANES) return;
    Party waiter = party(w, first_lane(lanes), w->at[first_lane(lanes)], WAITS);
    report(w->launch, (Event){DEADLOCK, .first = waiter, .second = waiter});
}

void together_multiply(Warp *w, u32 lanes) {
    check_whole_warp(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    const Fragment *fd = (const Fragment *)in->table, *fa = after(fd), *fb = after(fa), *fc = after(fb);
    f64 a[MAX_ELEMENTS], b[MAX_ELEMENTS], c[MAX_ELEMENTS];
    const Operand *operands = in->operand + fd->registers;
    unpack(w, fa, operands, a);
    unpack(w, fb, operands + fa->registers, b);
    unpack(w, fc, operands + fa->registers + fb->registers, c);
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
    pack(w, fd, in->operand, c, lanes, in->detail == SATURATING);
}

/* ---- wmma.load and wmma.store. `detail` says whether memory is column-major. ---- */

#define TILE_ALIGNMENT 16 /* CUDA asks for 32 bytes of the address, but correct code with padded rows has only 16 */

/* Sets the address of each lane's element, given that of its matrix. */
static void locate(const Instruction *in, const Fragment *f, const u32 *place, const Access *start, u64 stride,
                   Access *access) {
    EVERY_LANE(l) {
        u64 i = place[l] / f->columns, j = place[l] % f->columns;
        access->address[l] = start->address[l] + (in->detail ? j * stride + i : i * stride + j) * BITS[f->element] / 8;
    }
}

static void transfer(Warp *w, u32 lanes, enum Deed deed) {
    u32 lane = first_lane(lanes);
    const Instruction *in = w->at[lane];
    const Fragment *f = (const Fragment *)in->table;
    const Operand *registers = in->operand + (deed == WRITES);
    u64 stride = get(w, in->operand[f->registers + 1], lane);
    Access start, access;
    addresses_of(w, in, in->operand[deed == WRITES ? 0 : f->registers], lanes, &start);
    u64 second_line = start.address[lane] + stride * BITS[f->element] / 8;
    u64 suspect = start.address[lane] % TILE_ALIGNMENT ? start.address[lane] : second_line;
    if (suspect % TILE_ALIGNMENT) report_access(w, in, lane, MISALIGNED, deed, suspect, TILE_ALIGNMENT);

    u32 step = BITS[f->element] < 8 ? per_register(f) : 1; /* elements below a byte always lie side by side */
    access.size = step * BITS[f->element] / 8;
    for (u32 r = 0; r < f->registers; r++) {
        u8 *values = row(w, registers[r]);
        u32 width = registers[r] & WIDE ? 8 : 4;
        for (u32 e = 0; e < per_register(f); e += step) {
            locate(in, f, f->place + (r * per_register(f) + e) * LANES, &start, stride, &access);
            if (deed == READS) {
                read_memory(w, in, lanes, &access);
                EACH_LANE(l, lanes) memcpy(values + l * width + e * access.size, DATA_OF(&access, l), access.size);
            } else {
                EACH_LANE(l, lanes) memcpy(DATA_OF(&access, l), values + l * width + e * access.size, access.size);
                write_memory(w, in, lanes, &access);
            }
        }
    }
    order_lanes(w, lanes);
}

void together_load_fragment(Warp *w, u32 lanes) {
    check_whole_warp(w, lanes);
    transfer(w, lanes, READS);
}

void together_store_fragment(Warp *w, u32 lanes) {
    check_whole_warp(w, lanes);
    transfer(w, lanes, WRITES);
}

/* ---- 8 by 8 matrices of 16-bit elements, of which lane l holds two from row l / 4 ---- */

static void deal(Warp *w, Operand result, const u16 matrix[8][8], bool transposed, u32 lanes) {
    u32 pairs[LANES];
    if (transposed)
        EVERY_LANE(l) pairs[l] = matrix[l % 4 * 2][l / 4] | (u32)matrix[l % 4 * 2 + 1][l / 4] << 16;
    else
        memcpy(pairs, matrix, sizeof pairs);
    write_narrow(row(w, result), pairs, lanes);
}

/* Each of the first 8 * `count` lanes gives the address of one row. `detail` transposes. */
void together_load_matrices(Warp *w, u32 lanes) {
    const Instruction *in = w->at[first_lane(lanes)];
    Access rows = {.size = 16};
    addresses_of(w, in, in->operand[in->count], lanes, &rows);
    read_memory(w, in, lanes & low_bits(8 * in->count), &rows);
    for (u32 i = 0; i < in->count; i++)
        deal(w, in->operand[i], (const u16(*)[8])DATA_OF(&rows, 8 * i), in->detail, lanes);
    order_lanes(w, lanes);
}

void together_transpose(Warp *w, u32 lanes) {
    const Instruction *in = w->at[first_lane(lanes)];
    deal(w, in->operand[0], row(w, in->operand[1]), true, lanes);
}
