#include "fragments.h"

INLINE u32 word_at(const Fragment *f, u32 line, u32 position) {
    return f->is_b ? position * f->lines + line : (line / ROWS * f->length + position) * ROWS + line % ROWS;
}

INLINE u32 word_of_lane(const Fragment *f, const Spot *s, u32 lane) {
    return word_at(f, s->line + lane / 4, s->position + lane % 4 * f->run);
}

void doubt_element(Tile *tile, u32 at, Origin origin) {
    if (!tile->is_doubted) memset(tile->doubts, 0, tile->size * sizeof *tile->doubts);
    tile->is_doubted = true;
    tile->doubts[at] = computed_from(origin);
}

/* ---- Registers. A row of lanes is an 8 by 4 matrix, which these transpose. ---- */

INLINE void spread(const u32 *restrict lanes, u32 shift, u32 *restrict to, size_t step) {
    u32 runs[4][8];
    for (int line = 0; line < 8; line++)
#pragma GCC unroll 4
        for (int run = 0; run < 4; run++) runs[run][line] = lanes[4 * line + run] >> shift;
    for (int run = 0; run < 4; run++) memcpy(to + run * step, runs[run], sizeof runs[run]);
}

INLINE void collect(const u32 *restrict from, size_t step, u32 shift, u32 *restrict lanes) {
    u32 runs[4][8], kept = shift ? ~0u : 0;
    for (int run = 0; run < 4; run++) memcpy(runs[run], from + run * step, sizeof runs[run]);
    for (int line = 0; line < 8; line++, lanes += 4)
#pragma GCC unroll 4
        for (int run = 0; run < 4; run++) lanes[run] = (lanes[run] & kept) | runs[run][line] << shift;
}

void read_fragment(const Warp *w, const Fragment *given, const Operand *registers, Tile *tile) {
    const Fragment f = *given;
    if (f.lines < ROWS && !f.is_b) memset(tile->words, 0, tile->size * sizeof *tile->words);
    EACH_SPOT(&f, s)
        spread(row(w, registers[s.index]), s.shift, tile->words + word_at(&f, s.line, s.position),
               word_at(&f, 0, f.run));
    if (!w->checks.doubted_rows) return;
    EACH_SPOT(&f, s) {
        EACH_LANE(l, uninitialised_lanes(w, registers[s.index]))
            if (uninitialised_bits(w, registers[s.index], l) >> s.shift & low_bits(f.bits))
                doubt_element(tile, word_of_lane(&f, &s, l), origin_in(w, registers[s.index], l));
    }
}

void write_fragment(Warp *w, const Fragment *given, const Operand *registers, const Tile *tile) {
    const Fragment f = *given;
    EACH_SPOT(&f, s) {
        collect(tile->words + word_at(&f, s.line, s.position), word_at(&f, 0, f.run), s.shift,
                row(w, registers[s.index]));
        on_result(w, registers[s.index], ALL_LANES);
    }
    if (!tile->is_doubted) return;
    EACH_SPOT(&f, s) {
        Operand result = registers[s.index];
        EVERY_LANE(l) {
            Origin origin = tile->doubts[word_of_lane(&f, &s, l)];
            u64 before = uninitialised_lanes(w, result) >> l & 1 ? uninitialised_bits(w, result, l) : 0;
            if (origin) mark_uninitialised(w, result, l, before | low_bits(f.bits) << s.shift, origin);
        }
    }
}

/* ---- Products ---- */

Product product_of(const Warp *w, const MatrixForm *form) {
    const MatrixElement *of = form->elements;
    return (Product){.sm = w->launch->machine->card.sm,
                     .issuer = form->issuer,
                     .integer_sum = form->integer_sum,
                     .a = of[MATRIX_A],
                     .b = of[MATRIX_B],
                     .c = of[MATRIX_C],
                     .d = of[MATRIX_D],
                     .columns = form->columns,
                     .depth = form->depth,
                     .b_column_step = 1,
                     .b_depth_step = form->columns};
}

/* A row is cut into chunks, and four bits of metadata say which two quarters of a chunk are stored. The four lanes of
 * rows r and r + 8 hold them, or as many of those as it takes, which the selector picks. */
void expand_sparse(Warp *w, const Instruction *in, const Operand *metadata, const Tile *stored, Tile *a, u16 *present) {
    const MatrixForm *form = (const MatrixForm *)in->table;
    u32 bits = ELEMENT_BITS[form->elements[MATRIX_A]], length = bits == 32 ? 2 : bits == 4 ? 8 : 4;
    u32 chunks = form->depth / length, first = get(w, metadata[1], 0) * chunks / 4, holders = 0;
    const u32 *words = row(w, metadata[0]);
    memset(a->words, 0, a->size * sizeof *a->words);
    memset(present, 0, form->depth * sizeof *present);
    for (u32 r = 0; r < ROWS; r++) {
        for (u32 chunk = 0; chunk < chunks; chunk++) {
            u32 lane = r % 8 * 4 + (first + (bits >= 16 ? chunk / 4 : r / 8 + chunk / 8 * 2)) % 4;
            u32 quarters = words[lane] >> 4 * (bits >= 16 ? r / 8 * 4 + chunk % 4 : chunk % 8);
            holders |= 1u << lane;
            for (u32 i = 0; i < length / 2; i++) {
                u32 quarter = quarters >> (4 * i / length * 2) & 3;
                u32 k = chunk * length + quarter * length / 4 + (length == 8 ? i % 2 : 0);
                u32 from = (chunk * length / 2 + i) * ROWS + r;
                a->words[k * ROWS + r] = stored->words[from];
                present[k] |= 1 << r;
                if (stored->is_doubted && stored->doubts[from]) doubt_element(a, k * ROWS + r, stored->doubts[from]);
            }
        }
    }
    report_if_uninitialised(w, in, metadata[0], holders);
}

/* An integer zero hides what it is multiplied by. A floating one does not, since that may be a NaN. */
static bool hides(const Product *p, MatrixElement element, const Tile *tile, u32 at) {
    bool is_zero = !(tile->words[at] & low_bits(ELEMENT_BITS[element])) && !(tile->is_doubted && tile->doubts[at]);
    return p->d == S32 && p->integer_sum != INTEGER_SUM_DIFFERING_BITS && is_zero;
}

/* An element of A spoils its row of the result, and one of B its column. */
static void follow_doubt(const Product *p, u32 tile, const Tile *a, const Tile *b, Tile *sums) {
    for (u32 k = 0; k < p->depth; k++) {
        u32 a_start = (tile * p->depth + k) * ROWS, doubted_rows = 0,
            present = p->present ? p->present[k] : low_bits(ROWS);
        for (u32 r = 0; a->is_doubted && r < ROWS; r++) doubted_rows |= (a->doubts[a_start + r] != 0) << r;
        for (u32 n = 0; (doubted_rows || b->is_doubted) && n < p->columns; n++) {
            u32 in_b = n * p->b_column_step + k * p->b_depth_step, start = (tile * p->columns + n) * ROWS;
            Origin of_b = b->is_doubted ? b->doubts[in_b] : 0;
            EACH_LANE(r, of_b ? present : doubted_rows) {
                bool is_known = sums->is_doubted && sums->doubts[start + r];
                if (!is_known && !hides(p, p->a, a, a_start + r) && !hides(p, p->b, b, in_b))
                    doubt_element(sums, start + r, of_b ?: a->doubts[a_start + r]);
            }
        }
    }
}

void multiply_tiles(const Product *p, const Tile *a, const Tile *b, Tile *sums) {
    for (u32 tile = 0; tile * p->columns * ROWS < sums->size; tile++) {
        if (a->is_doubted || b->is_doubted) follow_doubt(p, tile, a, b, sums);
        if (p->d != F64)
            multiply_add(p, (const Column *)a->words + tile * p->depth, b->words,
                         (Column *)sums->words + tile * p->columns);
    }
}
