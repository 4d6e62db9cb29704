/* Tensor cores add a block of products and the accumulator at once. They find the largest exponent, where a product's
 * is the sum of its factors', truncate every term to a fixed number of bits below it, and add exactly. A float result
 * is then truncated, and a half is rounded to nearest. The next block starts from that result.
 *
 * The figures are those of Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores", and for Turing those of
 * Microsoft's MMA-Sim.
 */
#include "tensor_cores.h"

#include <string.h>

#define EVERY_ROW(r) for (int r = 0; r < ROWS; r++)

typedef struct {
    u32 block;          /* products */
    s32 fraction_bits;  /* that a term keeps below the largest exponent */
    s32 result_bits;    /* of a float's fraction that are not zero */
    s32 least_exponent; /* that terms are aligned to, for a float result */
    s32 least_half_exponent;
} Adder;

enum Width { OF_HALVES, OF_TF32, OF_FLOAT8, WIDTHS };
static const struct {
    u32 sm;
    Adder adders[WIDTHS];
} CARDS[] = {
    {90, {{16, 25, 23, -133, -21}, {8, 25, 23, -133}, {32, 13, 13, -133, -133}}},
    {89, {{8, 24, 23, -132, -20}, {4, 24, 23, -132}, {16, 13, 13, -132, -132}}},
    {80, {{8, 24, 23, -132, -20}, {4, 24, 23, -132}}},
    {75, {{8, 24, 23, -132, -20}}},
};

static Adder adder_for(const Product *p) {
    enum Width width = p->a == TF32 ? OF_TF32 : ELEMENT_BITS[p->a] == 8 ? OF_FLOAT8 : OF_HALVES;
    u32 card = sizeof CARDS / sizeof *CARDS - 1;
    while (card && (CARDS[card].sm < p->sm || !CARDS[card].adders[width].block)) card--;
    Adder adder = CARDS[card].adders[width];
    if (p->issuer == ISSUER_WMMA && p->a == TF32) adder.block = 4; /* it is assembled as two products of that depth */
    if (p->d == F16) adder.least_exponent = adder.least_half_exponent;
    adder.block = MIN(adder.block * (p->present ? 2 : 1), p->depth);
    return adder;
}

/* ---- Factors ---- */

/* Exponents that no number has. A zero takes no part in the alignment, and an infinity or a NaN outweighs it. */
enum { ABSENT_EXPONENT = -1001, ZERO_EXPONENT = -1000, SPECIAL_EXPONENT = 4000 };

INLINE s32 exponent_of(f32 value, s32 least) {
    s32 size = f32_bits(value) & 0x7fffffff;
    return size == 0 ? ZERO_EXPONENT : size >= 0x7f800000 ? SPECIAL_EXPONENT : MAX((size >> 23) - 127, least);
}

/* `count` is a multiple of ROWS. */
static void decode(MatrixElement element, const u32 *restrict bits, u32 count, f32 *restrict values,
                   s32 *restrict exponents) {
#define DECODE(value, least)                                      \
    for (size_t i = 0; i < count; i += ROWS)                      \
        EVERY_ROW(r) {                                            \
            u32 word = bits[i + r];                               \
            values[i + r] = value;                                \
            exponents[i + r] = exponent_of(values[i + r], least); \
        }                                                         \
    break
    switch (element) {
    case F16: DECODE(f16_value(word), -14);
    case BF16: DECODE(bf16_value(word), -126);
    case E4M3: DECODE(e4m3_value(word), -6);
    case E5M2: DECODE(e5m2_value(word), -14);
    default: DECODE(f32_value(word & ~0x1fffu), -126);
    }
#undef DECODE
}

/* The factors of one block. */
typedef struct {
    const f32 (*a)[ROWS];
    const s32 (*a_exponents)[ROWS];
    const f32 *b;
    const s32 *b_exponents;
    size_t column_step, depth_step; /* of B */
} Factors;

/* ---- Adding one block ---- */

INLINE f64 truncated(f64 value, s32 fraction_bits) {
    return f64_value(f64_bits(value) & ~low_bits(52 - fraction_bits));
}

/* A float that rounds to the same half as `value` does. */
INLINE f32 rounded_to_odd(f64 value) {
    u64 bits = f64_bits(value), lost = low_bits(29);
    return f64_value((bits | ((bits & lost) + lost)) & ~lost);
}

/* For any values at all. */
static f32 add_one(const Adder *adder, bool to_half, const Factors *f, u32 r, u32 n, f32 c) {
    f64 terms[MOST_FLOAT_DEPTH + 1] = {c}, plain = c, total = 0;
    s32 top = MAX(exponent_of(c, -126), adder->least_exponent);
    for (u32 k = 0; k < adder->block; k++) {
        if (f->a_exponents[k][r] == ABSENT_EXPONENT) continue;
        size_t in_b = n * f->column_step + k * f->depth_step;
        plain += terms[k + 1] = (f64)f->a[k][r] * f->b[in_b];
        top = MAX(top, f->a_exponents[k][r] + f->b_exponents[in_b]);
    }
    if (!isfinite(plain)) return canonical(plain);
    f64 unit = ldexp(1, top - adder->fraction_bits);
    for (u32 k = 0; k <= adder->block; k++) total += trunc(terms[k] / unit) * unit;
    if (to_half) return rounded_to_odd(total);
    if (fabs(total) >= 0x1p128) return copysign(INFINITY, total);
    return rounded_to(total, adder->result_bits + 1, -126 - adder->result_bits, INFINITY, FE_TOWARDZERO);
}

/* Between these exponents a float holds every product that counts, and the sum is neither subnormal nor too large. */
enum { LEAST_QUICK = -100, MOST_QUICK = 118 };

INLINE bool is_awkward(s32 top) { return (top > MOST_QUICK) | ((top < LEAST_QUICK) & (top > ZERO_EXPONENT / 2)); }

/* Every block is a multiple of four. Runs of a fixed length keep the running values in the host's registers. */
#define EACH_OF_A_RUN(k, start, run) _Pragma("GCC unroll 16") for (size_t i = 0, k = start; i < run; i++, k++)

/* Each stage takes all the columns, so that the processor can overlap their work. */
INLINE void add_block(const Adder *adder, size_t block, size_t run, bool to_half, const Factors *f, size_t columns,
                      const f32 (*restrict before)[ROWS], f32 (*restrict after)[ROWS]) {
    const size_t step = f->depth_step;
    const s32 fraction_bits = adder->fraction_bits, least = MAX(adder->least_exponent, LEAST_QUICK);
    const s32 result_bits = adder->result_bits;
    s32 tops[MOST_COLUMNS][ROWS], awkward[ROWS] = {0};
    for (size_t n = 0; n < columns; n++) {
        const s32 *b = f->b_exponents + n * f->column_step;
        EVERY_ROW(r) tops[n][r] = exponent_of(before[n][r], -126);
        for (size_t start = 0; start < block; start += run) {
            EVERY_ROW(r) {
                s32 top = tops[n][r];
                EACH_OF_A_RUN(k, start, run) top = MAX(top, f->a_exponents[k][r] + b[k * step]);
                tops[n][r] = top;
            }
        }
        EVERY_ROW(r) awkward[r] |= is_awkward(tops[n][r]);
    }
    for (size_t n = 0; n < columns; n++) {
        const f32 *b = f->b + n * f->column_step;
        f32 scale[ROWS];
        f64 total[ROWS];
        EVERY_ROW(r) {
            scale[r] = f32_value((u32)(127 + fraction_bits - CLAMP(tops[n][r], least, MOST_QUICK)) << 23);
            total[r] = (s32)(before[n][r] * scale[r]);
        }
        for (size_t start = 0; start < block; start += run) {
            EVERY_ROW(r) {
                s32 sum = 0; /* 16 terms just fit, since each is below 2^27 */
                EACH_OF_A_RUN(k, start, run) sum += (s32)(f->a[k][r] * b[k * step] * scale[r]);
                total[r] += sum;
            }
        }
        EVERY_ROW(r) {
            f32 unit = f32_value((254u << 23) - f32_bits(scale[r]));
            after[n][r] = (to_half ? rounded_to_odd(total[r]) : (f32)truncated(total[r], result_bits)) * unit;
        }
    }
    s32 is_any_awkward = 0;
    EVERY_ROW(r) is_any_awkward |= awkward[r];
    for (size_t n = 0; is_any_awkward && n < columns; n++)
        EVERY_ROW(r)
            if (is_awkward(tops[n][r])) after[n][r] = add_one(adder, to_half, f, r, n, before[n][r]);
    for (size_t n = 0; to_half && n < columns; n++)
        EVERY_ROW(r) after[n][r] = f16_value(f16_bits(after[n][r]));
}

/* ---- Whole products ---- */

INLINE void read_sums(MatrixElement element, const u32 *restrict bits, f32 *restrict sums) {
    if (element == F16)
        EVERY_ROW(r) sums[r] = f16_value(bits[r]);
    else
        memcpy(sums, bits, sizeof(Column));
}

INLINE void write_sums(MatrixElement element, const f32 *restrict sums, u32 *restrict bits) {
    if (element == F16)
        EVERY_ROW(r) bits[r] = f16_bits(sums[r]);
    else
        EVERY_ROW(r) bits[r] = f32_bits(canonical(sums[r]));
}

static void multiply_floats(const Product *p, const Column *a, const u32 *b, Column *sums) {
    f32 a_values[p->depth][ROWS], b_values[p->depth * p->columns];
    s32 a_exponents[p->depth][ROWS], b_exponents[p->depth * p->columns];
    decode(p->a, (const u32 *)a, p->depth * ROWS, (f32 *)a_values, (s32 *)a_exponents);
    decode(p->b, b, p->depth * p->columns, b_values, b_exponents);
    for (u32 k = 0; p->present && k < p->depth; k++)
        EACH_LANE(r, (u16)~p->present[k]) a_exponents[k][r] = ABSENT_EXPONENT;

    const Adder adder = adder_for(p);
    f32 both[2][p->columns][ROWS], (*before)[ROWS] = both[0], (*after)[ROWS] = both[1];
    for (u32 n = 0; n < p->columns; n++) read_sums(p->c, sums[n], before[n]);
    for (u32 k = 0; k < p->depth; k += adder.block) {
        size_t start = k * p->b_depth_step;
        Factors f = {a_values + k,        a_exponents + k,  b_values + start,
                     b_exponents + start, p->b_column_step, p->b_depth_step};
        if (p->d == F16)
            add_block(&adder, adder.block, 4, true, &f, p->columns, before, after);
        else if (adder.block == 8) /* the usual ones get code of their own */
            add_block(&adder, 8, 8, false, &f, p->columns, before, after);
        else if (adder.block == 16)
            add_block(&adder, 16, 16, false, &f, p->columns, before, after);
        else
            add_block(&adder, adder.block, 4, false, &f, p->columns, before, after);
        f32(*const spare)[ROWS] = before;
        before = after, after = spare;
    }
    for (u32 n = 0; n < p->columns; n++) write_sums(p->d, before[n], sums[n]);
}

static void add_to_sums(const Product *p, const f32 *addends, u32 *sums) {
    f32 total[ROWS];
    read_sums(p->c, sums, total);
    EVERY_ROW(r) total[r] += addends[r];
    write_sums(p->d, total, sums);
}

INLINE u32 float8_as_half(MatrixElement element, u32 bits) {
    return element == E4M3 ? f16_bits(e4m3_value(bits)) : bits << 8;
}

/* Hopper has float8 only in `wgmma`. Its `mma` widens alternate pairs to halves, multiplies twice, and adds C last. */
static void multiply_as_halves(const Product *p, const Column *a, const u32 *b, Column *sums) {
    u32 depth = p->depth / 2, b_halves[p->columns][depth];
    Column a_halves[depth], products[p->columns];
    u16 present[depth];
    Product halves = {p->sm,
                      ISSUER_MMA,
                      F16,
                      F16,
                      p->d,
                      p->d,
                      INTEGER_SUM_WRAPPING,
                      p->columns,
                      depth,
                      depth,
                      1,
                      p->present ? present : NULL};
    memset(products, 0, sizeof products);
    for (u32 pass = 0; pass < 2; pass++) {
        for (u32 i = 0; i < depth; i++) {
            u32 k = i / 2 * 4 + 2 * pass + i % 2;
            present[i] = p->present ? p->present[k] : 0;
            EVERY_ROW(r) a_halves[i][r] = float8_as_half(p->a, a[k][r]);
            for (u32 n = 0; n < p->columns; n++)
                b_halves[n][i] = float8_as_half(p->b, b[n * p->b_column_step + k * p->b_depth_step]);
        }
        multiply_floats(&halves, a_halves, (const u32 *)b_halves, products);
    }
    for (u32 n = 0; n < p->columns; n++) {
        f32 addends[ROWS];
        read_sums(p->d, products[n], addends);
        add_to_sums(p, addends, sums[n]);
    }
}

/* From Ampere on, `mma.m8n8k4` on halves is assembled as ordinary arithmetic on floats, which adds C last. */
static void multiply_without_tensor_cores(const Product *p, const Column *a, const u32 *b, Column *sums) {
    for (u32 n = 0; n < p->columns; n++) {
        f32 products[ROWS];
        EVERY_ROW(r) products[r] = -0.f;
        for (u32 k = 0; k < p->depth; k++) {
            f32 right = f16_value(b[n * p->b_column_step + k * p->b_depth_step]);
            EVERY_ROW(r) products[r] += f16_value(a[k][r]) * right; /* the product is exact */
        }
        add_to_sums(p, products, sums[n]);
    }
}

INLINE s32 integer_value(MatrixElement element, u32 bits) {
    u32 unused = 32 - ELEMENT_BITS[element], sign = element == S8 || element == S4 ? 1u << (31 - unused) : 0;
    return (s32)((bits << unused >> unused ^ sign) - sign);
}

static void multiply_integers(const Product *p, const Column *a, const u32 *b, Column *sums) {
    s32 left[p->depth][ROWS];
    for (u32 k = 0; k < p->depth; k++)
        EVERY_ROW(r) left[k][r] = integer_value(p->a, a[k][r]);
    for (u32 n = 0; n < p->columns; n++) {
        s32 total[ROWS] = {0};
        for (u32 k = 0; k < p->depth; k++) {
            s32 right = integer_value(p->b, b[n * p->b_column_step + k * p->b_depth_step]);
            if (p->integer_sum == INTEGER_SUM_DIFFERING_BITS)
                EVERY_ROW(r) total[r] += left[k][r] ^ right;
            else
                EVERY_ROW(r) total[r] += left[k][r] * right;
        }
        if (p->integer_sum == INTEGER_SUM_SATURATING)
            EVERY_ROW(r) sums[n][r] = CLAMP((s64)(s32)sums[n][r] + total[r], INT32_MIN, INT32_MAX);
        else
            EVERY_ROW(r) sums[n][r] += total[r];
    }
}

void multiply_add(const Product *p, const Column *a, const u32 *b, Column *sums) {
    if (p->d == S32)
        multiply_integers(p, a, b, sums);
    else if (p->issuer == ISSUER_QUAD_PAIR && p->sm >= 80)
        multiply_without_tensor_cores(p, a, b, sums);
    else if (p->issuer == ISSUER_MMA && p->sm >= 90 && ELEMENT_BITS[p->a] == 8)
        multiply_as_halves(p, a, b, sums);
    else
        multiply_floats(p, a, b, sums);
}

void sim_multiply_strip(const SimStrip *strip, f32 *sums) {
    MatrixElement factor = strip->is_bfloat ? BF16 : F16, sum = strip->sums_in_half ? F16 : F32;
    const Product step = {strip->sm,
                          ISSUER_MMA,
                          factor,
                          factor,
                          sum,
                          sum,
                          .columns = strip->columns,
                          .depth = SIM_STRIP_DEPTH_UNIT,
                          .b_column_step = 1,
                          .b_depth_step = strip->columns};
    Column bits[MOST_COLUMNS];
    memset(bits, 0, strip->columns * sizeof *bits);
    for (u64 k = 0; k < strip->depth; k += step.depth)
        multiply_add(&step, (const Column *)strip->a + k, strip->b + k * strip->columns, bits);
    for (u32 n = 0; n < strip->columns; n++) read_sums(sum, bits[n], sums + n * ROWS);
}

void multiply_add_doubles(const Product *p, const f64 (*a)[ROWS], const f64 *b, f64 (*sums)[ROWS]) {
    for (u32 n = 0; n < p->columns; n++) {
        for (u32 k = 0; k < p->depth; k++) {
            f64 right = b[n * p->b_column_step + k * p->b_depth_step];
            EVERY_ROW(r) sums[n][r] = fma(a[k][r], right, sums[n][r]);
        }
    }
}
