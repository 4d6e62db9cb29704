/* `mma` and `wmma.mma`. Operands: the registers of D, A, B and C, and for a sparse A its metadata and their selector.
 */
#include "fragments.h"

typedef struct {
    const MatrixForm *form;
    const Operand *of[4], *metadata;
} Registers;

static Registers registers_of(const Instruction *in) {
    const MatrixForm *form = (const MatrixForm *)in->table;
    const Operand *a = in->operand + form->registers[MATRIX_D], *b = a + form->registers[MATRIX_A];
    const Operand *c = b + form->registers[MATRIX_B];
    return (Registers){form, {a, b, c, in->operand}, c + form->registers[MATRIX_C]};
}

static void read_matrix(const Warp *w, const Registers *given, Matrix matrix, Tile *tile) {
    Fragment f = fragment_of(given->form, matrix);
    read_fragment(w, &f, given->of[matrix], tile);
}

/* ---- Doubles, which do not fit a tile's words ---- */

#define EACH_DOUBLE(f, s, l, across, along) \
    EACH_SPOT(&f, s)                        \
        for (u32 l = 0, across, along; across = s.line + l / 4, along = s.position + l % 4 * f.run, l < LANES; l++)

static void multiply_doubles(const Warp *w, const Registers *given, const Product *product, f64 (*sums)[ROWS]) {
    f64 a[ROWS][ROWS] = {0}, b[ROWS][8];
    for (Matrix matrix = MATRIX_A; matrix <= MATRIX_C; matrix++) {
        Fragment f = fragment_of(given->form, matrix);
        EACH_DOUBLE(f, s, l, across, along) {
            f64 *element = matrix == MATRIX_A   ? &a[along][across]
                           : matrix == MATRIX_B ? &b[along][across]
                                                : &sums[along][across];
            *element = f64_value(get(w, given->of[matrix][s.index], l));
        }
    }
    multiply_add_doubles(product, a, (const f64 *)b, sums);
}

void together_multiply(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    const Registers given = registers_of(in);
    const MatrixForm *form = given.form;
    const Fragment result = fragment_of(form, MATRIX_D);
    Product product = product_of(w, form);
    u32 rows = MAX(form->rows, ROWS);
    u16 present[MOST_DEPTH];
    NEW_TILE(a, rows * form->depth);
    NEW_TILE(b, form->depth * form->columns);
    NEW_TILE(sums, rows * form->columns);
    if (form->is_sparse) {
        NEW_TILE(stored, a.size / 2);
        read_matrix(w, &given, MATRIX_A, &stored);
        expand_sparse(w, in, given.metadata, &stored, &a, present);
        product.present = present;
    } else {
        read_matrix(w, &given, MATRIX_A, &a);
    }
    read_matrix(w, &given, MATRIX_B, &b);
    read_matrix(w, &given, MATRIX_C, &sums);
    multiply_tiles(&product, &a, &b, &sums);
    if (result.element != F64) return write_fragment(w, &result, given.of[MATRIX_D], &sums);

    f64 doubles[8][ROWS] = {0};
    multiply_doubles(w, &given, &product, doubles);
    write_fragment(w, &result, given.of[MATRIX_D], &sums);
    EACH_DOUBLE(result, s, l, across, along) put(w, given.of[MATRIX_D][s.index], l, f64_bits(doubles[along][across]));
}

/* ---- `mma.m8n8k4` on halves: four products, each of the lanes 4q to 4q + 3 and those 16 further on ---- */

/* Where a lane's element lies in the tile of its quad pair. */
static u32 word_in_quad_pair(const MatrixForm *form, Matrix matrix, u32 lane, u32 i) {
    u32 low = lane % 4, high = lane / 16 * 4;
    if (matrix == MATRIX_A) return form->by_columns[matrix] ? low * ROWS + high + i : i * ROWS + high + low;
    if (matrix == MATRIX_B) return form->by_columns[matrix] ? i * 8 + high + low : low * 8 + high + i;
    if (form->elements[matrix] == F16) return i * ROWS + high + low;
    return ((i & 5) + (lane & 2)) * ROWS + high + (lane & 1) + (i & 2);
}

static void read_quad_pair(const Warp *w, const Registers *given, Matrix matrix, u32 lanes, Tile *tile) {
    u32 bits = ELEMENT_BITS[given->form->elements[matrix]];
    memset(tile->words, 0, tile->size * sizeof *tile->words);
    for (u32 i = 0; i < given->form->registers[matrix] * 32 / bits; i++) {
        Operand from = given->of[matrix][i * bits / 32];
        EACH_LANE(l, lanes) {
            u32 at = word_in_quad_pair(given->form, matrix, l, i), shift = i * bits % 32;
            tile->words[at] = get(w, from, l) >> shift;
            if (uninitialised_lanes(w, from) >> l & 1 && uninitialised_bits(w, from, l) >> shift & low_bits(bits))
                doubt_element(tile, at, origin_in(w, from, l));
        }
    }
}

static void write_quad_pair(Warp *w, const Registers *given, u32 lanes, const Tile *tile) {
    u32 bits = ELEMENT_BITS[given->form->elements[MATRIX_D]];
    for (u32 index = 0; index < given->form->registers[MATRIX_D]; index++) {
        EACH_LANE(l, lanes) {
            u32 value = 0, doubted = 0;
            Origin origin = 0;
            for (u32 shift = 0; shift < 32; shift += bits) {
                u32 at = word_in_quad_pair(given->form, MATRIX_D, l, (32 * index + shift) / bits);
                value |= tile->words[at] << shift;
                if (tile->is_doubted && tile->doubts[at]) doubted |= low_bits(bits) << shift, origin = tile->doubts[at];
            }
            set(w, given->of[MATRIX_D][index], l, value);
            mark_uninitialised(w, given->of[MATRIX_D][index], l, doubted, origin);
        }
    }
}

void together_multiply_in_quad_pairs(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Registers given = registers_of(w->at[first_lane(lanes)]);
    const Product product = product_of(w, given.form);
    for (u32 members = 0x000f000f, pair = 0; pair < 4; pair++, members <<= 4) {
        NEW_TILE(a, ROWS * 4);
        NEW_TILE(b, 4 * 8);
        NEW_TILE(sums, ROWS * 8);
        read_quad_pair(w, &given, MATRIX_A, members, &a);
        read_quad_pair(w, &given, MATRIX_B, members, &b);
        read_quad_pair(w, &given, MATRIX_C, members, &sums);
        multiply_tiles(&product, &a, &b, &sums);
        write_quad_pair(w, &given, members, &sums);
    }
}
