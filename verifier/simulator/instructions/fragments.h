/* Between the registers that hold a matrix and the arrays that tensor_cores.c multiplies. */
#pragma once
#include "machine/machine.h"
#include "tensor_cores.h"

/* A matrix is cut into tiles of 8 lines. Four neighbouring lanes share a line, and each holds a run of it. The lines
 * are rows, but columns for B, and tiles are numbered across the lines first. This is the layout that PTX documents for
 * `mma` and `wgmma`. `wmma` leaves it open, and gets the same. */
typedef struct {
    MatrixElement element;
    u32 bits, lines, length, run;
    bool is_b;
} Fragment;

INLINE Fragment fragment_of(const MatrixForm *form, Matrix matrix) {
    u32 bits = ELEMENT_BITS[form->elements[matrix]], run = MAX(32 / bits, 1);
    switch (matrix) {
    case MATRIX_A: return (Fragment){form->elements[matrix], bits, form->rows, form->depth >> form->is_sparse, run};
    case MATRIX_B: return (Fragment){form->elements[matrix], bits, form->columns, form->depth, run, true};
    default: return (Fragment){form->elements[matrix], bits, form->rows, form->columns, 2};
    }
}

/* One element of each lane. Lane 0 has that at `line` and `position`. */
typedef struct {
    u32 index, shift; /* which register, and where in it */
    u32 line, position, in_run;
} Spot;

INLINE void next_spot(const Fragment *f, Spot *s) {
    if ((s->shift += f->bits) >= 32) s->shift = 0, s->index++;
    s->position++;
    if (++s->in_run < f->run) return;
    s->in_run = 0, s->position -= f->run;
    if ((s->line += 8) == f->lines) s->line = 0, s->position += 4 * f->run;
}

#define EACH_SPOT(f, s) for (Spot s = {0}; s.position < (f)->length; next_spot(f, &s))

/* A matrix with a word for each element. A and C are tiles of ROWS rows, one after another, and B has a row for each
 * step of the depth. `doubts` has the same layout, and holds the origin of each uninitialised element, or else 0. */
typedef struct {
    u32 *words;
    Origin *doubts; /* means nothing unless `is_doubted` */
    u32 size;
    bool is_doubted;
} Tile;

#define NEW_TILE(name, count)                                                   \
    u32 name##_words[count] __attribute__((aligned(64))), name##_doubts[count]; \
    Tile name = {name##_words, name##_doubts, count}

void doubt_element(Tile *, u32 at, Origin);
void read_fragment(const Warp *, const Fragment *, const Operand *registers, Tile *);
void write_fragment(Warp *, const Fragment *, const Operand *registers, const Tile *);

Product product_of(const Warp *, const MatrixForm *);
/* Spreads out the half of A that is stored. `metadata` is followed by the selector. */
void expand_sparse(Warp *, const Instruction *, const Operand *metadata, const Tile *stored, Tile *a, u16 *present);
/* Turns C into D, for any number of tiles of rows. Of doubles it follows only the doubt. */
void multiply_tiles(const Product *, const Tile *a, const Tile *b, Tile *sums);
