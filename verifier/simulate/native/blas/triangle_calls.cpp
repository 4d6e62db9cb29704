// cuBLAS: the products and solves whose matrix is stored as one triangle.
#include "handle.h"

enum class Symmetry { NONE, SYMMETRIC, HERMITIAN };

static void drop_imaginary_diagonal(HostMatrix &matrix) {
    for (int64_t i = 0; i < matrix.rows; i++) matrix.set(i, i, matrix(i, i));
}

static HostMatrix completed(const Operand &triangle, Symmetry symmetry, Step &step) {
    HostMatrix whole = triangle.read(step);
    bool is_lower = triangle.triangle == CUBLAS_FILL_MODE_LOWER;
    for (int64_t later = 0; symmetry != Symmetry::NONE && later < whole.rows; later++)
        for (int64_t earlier = 0; earlier < later; earlier++) {
            int64_t row = is_lower ? later : earlier, column = is_lower ? earlier : later;
            Number stored = whole.at(row, column);
            whole.set(column, row, symmetry == Symmetry::HERMITIAN ? std::conj(stored) : stored);
        }
    if (symmetry == Symmetry::HERMITIAN) drop_imaginary_diagonal(whole);
    return whole;
}

static Precision plain_precision(cudaDataType type) { return precision_of(verifier_compute_type(type), type); }

// The triangle on the right is the triangle on the left, with every matrix transposed.
static Operand as_on_the_left(Operand operand, cublasSideMode_t side) {
    demand((unsigned)side <= CUBLAS_SIDE_RIGHT, "its side is no cublasSideMode_t");
    return side == CUBLAS_SIDE_LEFT ? operand : operand.transposed();
}

// The square matrix that stands on this side of one of m by n.
static Operand square(const void *address, cudaDataType type, cublasSideMode_t side, int m, int n, int leading) {
    int size = side == CUBLAS_SIDE_LEFT ? m : n;
    return Operand::matrix("A", address, type, size, size, leading);
}

static void submit_with_triangle(const BlasHandle &blas, cublasSideMode_t side, Symmetry symmetry, Scalar alpha,
                                 Operand a, Operand b, std::optional<Scalar> beta, Operand c) {
    a = as_on_the_left(a, side), b = as_on_the_left(b, side), c = as_on_the_left(c, side);
    submit_library_call(blas.stream, [=](Step &step) {
        Number scale = alpha.read(step);
        HostMatrix sum =
            scale == 0.0 ? c.zeros() : multiplied(completed(a, symmetry, step), b.read(step), plain_precision(c.type));
        scale_and_add(sum, scale, beta ? beta->read(step) : 0, c, step);
        c.write(step, sum);
    });
}

template <cudaDataType T, Symmetry SYMMETRY = Symmetry::SYMMETRIC>
static void serve_symm(void *handle, cublasSideMode_t side, cublasFillMode_t fill, int m, int n, const void *alpha,
                       const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc) {
    const BlasHandle &blas = blas_handles[handle];
    submit_with_triangle(blas, side, SYMMETRY, blas.scalar("alpha", alpha, T), square(a, T, side, m, n, lda).only(fill),
                         Operand::matrix("B", b, T, m, n, ldb), blas.scalar("beta", beta, T),
                         Operand::matrix("C", c, T, m, n, ldc));
}
template <cudaDataType T>
static constexpr auto serve_hemm = serve_symm<T, Symmetry::HERMITIAN>;

#define TRIANGULAR                                                                                               \
    void *handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t op, cublasDiagType_t diagonal, \
        int m, int n, const void *alpha, const void *a, int lda

template <cudaDataType T>
static void serve_trmm(TRIANGULAR, const void *b, int ldb, void *c, int ldc) {
    const BlasHandle &blas = blas_handles[handle];
    submit_with_triangle(blas, side, Symmetry::NONE, blas.scalar("alpha", alpha, T),
                         square(a, T, side, m, n, lda).only(fill, diagonal).under(op),
                         Operand::matrix("B", b, T, m, n, ldb), {}, Operand::matrix("C", c, T, m, n, ldc));
}

// ---- C = alpha * A * A' + beta * C, in one triangle of C

template <cudaDataType T, bool IS_HERMITIAN = false>
static void serve_syrk(void *handle, cublasFillMode_t fill, cublasOperation_t op, int n, int k, const void *alpha_at,
                       const void *a, int lda, const void *beta_at, void *c, int ldc) {
    const BlasHandle &blas = blas_handles[handle];
    demand(!is_complex(T) || op != (IS_HERMITIAN ? CUBLAS_OP_T : CUBLAS_OP_C), "it does not take that operation");
    cudaDataType scalar_type = IS_HERMITIAN ? real_part_of(T) : T;
    Scalar alpha = blas.scalar("alpha", alpha_at, scalar_type), beta = blas.scalar("beta", beta_at, scalar_type);
    Operand left = Operand::matrix("A", a, T, n, k, lda, op),
            right = left.under(IS_HERMITIAN ? CUBLAS_OP_C : CUBLAS_OP_T);
    Operand result = Operand::matrix("C", c, T, n, n, ldc).only(fill);
    submit_library_call(blas.stream, [=](Step &step) {
        Number scale = alpha.read(step);
        HostMatrix sum =
            scale == 0.0 ? result.zeros() : multiplied(left.read(step), right.read(step), plain_precision(T));
        scale_and_add(sum, scale, beta.read(step), result, step);
        if (IS_HERMITIAN) drop_imaginary_diagonal(sum);
        result.write(step, sum);
    });
}
template <cudaDataType T>
static constexpr auto serve_herk = serve_syrk<T, true>;

// ---- Solves: B becomes the X of A * X = alpha * B

static void substitute(const HostMatrix &a, bool is_lower, HostMatrix &x) {
    for (int64_t column = 0; column < x.columns; column++)
        for (int64_t done = 0; done < a.rows; done++) {
            int64_t pivot = is_lower ? done : a.rows - 1 - done;
            Number solved = x.at(pivot, column) / a.at(pivot, pivot);
            x.set(pivot, column, solved);
            for (int64_t row = is_lower ? pivot + 1 : 0; row < (is_lower ? a.rows : pivot); row++)
                x.set(row, column, x.at(row, column) - a.at(row, pivot) * solved);
        }
}

template <cudaDataType T, bool HAS_TABLES = true>
static void serve_trsm_batched(TRIANGULAR, void *b, int ldb, int count) {
    demand(count >= 0, "its batch count is negative");
    const BlasHandle &blas = blas_handles[handle];
    Batch triangles{as_on_the_left(square(a, T, side, m, n, lda).only(fill, diagonal).under(op), side), 0, HAS_TABLES};
    Batch results{as_on_the_left(Operand::matrix("B", b, T, m, n, ldb), side), 0, HAS_TABLES};
    submit_library_call(blas.stream, [=, factor = blas.scalar("alpha", alpha, T)](Step &step) {
        Number scale = factor.read(step);
        for (int i = 0; i < count; i++) {
            Operand triangle = triangles.member(i, step), result = results.member(i, step);
            HostMatrix x = result.zeros();
            scale_and_add(x, 0, scale, result, step);
            if (scale != 0.0) substitute(triangle.read(step), triangle.triangle == CUBLAS_FILL_MODE_LOWER, x);
            result.write(step, x);
        }
    });
}

template <cudaDataType T>
static void serve_trsm(TRIANGULAR, void *b, int ldb) {
    serve_trsm_batched<T, false>(handle, side, fill, op, diagonal, m, n, alpha, a, lda, b, ldb, 1);
}
#undef TRIANGULAR

SERVE_ALL_TYPES(symm_v2, symm)
SERVE_COMPLEX(hemm_v2, hemm)
SERVE_ALL_TYPES(syrk_v2, syrk)
SERVE_COMPLEX(herk_v2, herk)
SERVE_ALL_TYPES(trmm_v2, trmm)
SERVE_ALL_TYPES(trsm_v2, trsm)
SERVE_ALL_TYPES(trsmBatched, trsm_batched)
