// cuBLAS: the routines on vectors that programs use beside its products.
#include <cmath>
#include <numeric>

#include "handle.h"

template <cudaDataType T>
static void serve_ger(void *handle, int m, int n, const void *alpha_at, const void *x, int x_step, const void *y,
                      int y_step, void *a, int lda) {
    demand(x_step && y_step, "a step is 0");
    const BlasHandle &blas = blas_handles[handle];
    Operand column = Operand::vector("x", x, T, m, x_step), row = Operand::vector("y", y, T, n, y_step).transposed(),
            result = Operand::matrix("A", a, T, m, n, lda);
    submit_library_call(blas.stream, [=, alpha = blas.scalar("alpha", alpha_at, T)](Step &step) {
        HostMatrix sum = multiplied(column.read(step), row.read(step), Precision::DOUBLE);
        scale_and_add(sum, alpha.read(step), 1, result, step);
        result.write(step, sum);
    });
}

// ---- Sums: result = alpha * a + beta * b, where a scalar that is not given is 1

static void submit_sum(const BlasHandle &blas, std::optional<Scalar> alpha, Operand a, std::optional<Scalar> beta,
                       std::optional<Operand> b, Operand result) {
    submit_library_call(blas.stream, [=](Step &step) {
        Number scale = alpha ? alpha->read(step) : 1;
        HostMatrix sum = scale == 0.0 ? a.zeros() : a.read(step);
        scale_and_add(sum, scale, !b ? 0 : beta ? beta->read(step) : 1, b.value_or(a), step);
        result.write(step, sum);
    });
}

template <cudaDataType T>
static void serve_geam(void *handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, const void *alpha,
                       const void *a, int lda, const void *beta, const void *b, int ldb, void *c, int ldc) {
    const BlasHandle &blas = blas_handles[handle];
    submit_sum(blas, blas.scalar("alpha", alpha, T), Operand::matrix("A", a, T, m, n, lda, op_a),
               blas.scalar("beta", beta, T), Operand::matrix("B", b, T, m, n, ldb, op_b),
               Operand::matrix("C", c, T, m, n, ldc));
}

template <cudaDataType T>
static void serve_axpy(void *handle, int n, const void *alpha, const void *x, int x_step, void *y, int y_step) {
    const BlasHandle &blas = blas_handles[handle];
    Operand result = Operand::vector("y", y, T, n, y_step);
    submit_sum(blas, blas.scalar("alpha", alpha, T), Operand::vector("x", x, T, n, x_step), {}, result, result);
}

template <cudaDataType T>
static void serve_scal(void *handle, int n, const void *alpha, void *x, int x_step) {
    const BlasHandle &blas = blas_handles[handle];
    Operand result = Operand::vector("x", x, T, x_step > 0 ? n : 0, x_step);
    submit_sum(blas, blas.scalar("alpha", alpha, T), result, {}, {}, result);
}

template <cudaDataType T>
static void serve_copy(void *handle, int n, const void *x, int x_step, void *y, int y_step) {
    submit_sum(blas_handles[handle], {}, Operand::vector("x", x, T, n, x_step), {}, {},
               Operand::vector("y", y, T, n, y_step));
}

template <cudaDataType T>
static void serve_swap(void *handle, int n, void *x, int x_step, void *y, int y_step) {
    Operand first = Operand::vector("x", x, T, n, x_step), second = Operand::vector("y", y, T, n, y_step);
    submit_library_call(blas_handles[handle].stream, [=](Step &step) {
        HostMatrix kept = first.read(step);
        first.write(step, second.read(step));
        second.write(step, kept);
    });
}

// ---- Reductions. The host waits for a result that it takes itself.

static void submit_reduction(void *handle, cudaDataType type, void *result, std::function<Number(Step &)> reduce) {
    const BlasHandle &blas = blas_handles[handle];
    demand(result, "the place for its result is null");
    bool is_on_device = blas.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
    auto value = std::make_shared<HostMatrix>(1, 1, is_complex(type));
    submit_library_call(blas.stream, [=](Step &step) {
        value->set(0, reduce(step));
        if (is_on_device) Operand::vector("its result", result, type, 1, 1).write(step, *value);
    });
    if (is_on_device) return;
    stream_of(blas.stream).wait_on_host();
    store_number(type, value->at(0), result);
}

static void submit_dot(void *handle, Operand x, Operand y, void *result) {
    submit_reduction(handle, x.type, result, [=](Step &step) {
        HostMatrix a = x.read(step), b = y.read(step);
        Number sum;
        for (size_t i = 0; i < a.values.size(); i++) sum += a.at(i) * b.at(i);
        return sum;
    });
}

template <cudaDataType T>
static void serve_dot(void *handle, int n, const void *x, int x_step, const void *y, int y_step, void *result) {
    submit_dot(handle, Operand::vector("x", x, T, n, x_step), Operand::vector("y", y, T, n, y_step), result);
}

template <cudaDataType T>
static void serve_dotc(void *handle, int n, const void *x, int x_step, const void *y, int y_step, void *result) {
    submit_dot(handle, Operand::vector("x", x, T, n, x_step).conjugated(), Operand::vector("y", y, T, n, y_step),
               result);
}

// Of the real parts, and then of any imaginary ones.
static std::vector<double> magnitudes(cudaDataType type, int n, const void *x, int x_step, Step &step) {
    HostMatrix vector = Operand::vector("x", x, type, x_step > 0 ? n : 0, x_step).read(step);
    std::vector<double> values = std::move(vector.values);
    values.insert(values.end(), vector.imaginary.begin(), vector.imaginary.end());
    for (double &value : values) value = std::fabs(value);
    return values;
}

template <cudaDataType T>
static void serve_nrm2(void *handle, int n, const void *x, int x_step, void *result) {
    submit_reduction(handle, real_part_of(T), result, [=](Step &step) {
        std::vector<double> values = magnitudes(T, n, x, x_step, step);
        return (double)std::sqrt(
            std::accumulate(values.begin(), values.end(), 0.0L,
                            [](long double sum, long double value) { return sum + value * value; }));
    });
}

template <cudaDataType T>
static void serve_asum(void *handle, int n, const void *x, int x_step, void *result) {
    submit_reduction(handle, T, result, [=](Step &step) {
        std::vector<double> values = magnitudes(T, n, x, x_step, step);
        return std::accumulate(values.begin(), values.end(), 0.0);
    });
}

template <cudaDataType T>
static void serve_amax(void *handle, int n, const void *x, int x_step, void *result) {
    submit_reduction(handle, CUDA_R_32I, result, [=](Step &step) {
        std::vector<double> values = magnitudes(T, n, x, x_step, step);
        return values.empty() ? 0.0 : std::max_element(values.begin(), values.end()) - values.begin() + 1;
    });
}

SERVE_ALL_TYPES(geam, geam)
SERVE_ALL_TYPES(axpy_v2, axpy)
SERVE_ALL_TYPES(scal_v2, scal)
SERVE_ALL_TYPES(copy_v2, copy)
SERVE_ALL_TYPES(swap_v2, swap)
SERVE_REAL(ger_v2, ger)
SERVE_COMPLEX(geru_v2, ger)
SERVE_REAL(dot_v2, dot)
SERVE_COMPLEX(dotu_v2, dot)
SERVE_COMPLEX(dotc_v2, dotc)
SERVE_REAL(nrm2_v2, nrm2)
SERVE_AS(BLAS, WORK, cublasScnrm2_v2, nrm2<CUDA_C_32F>)
SERVE_AS(BLAS, WORK, cublasDznrm2_v2, nrm2<CUDA_C_64F>)
SERVE_REAL(asum_v2, asum)
SERVE_AS(BLAS, WORK, cublasIsamax_v2, amax<CUDA_R_32F>)
SERVE_AS(BLAS, WORK, cublasIdamax_v2, amax<CUDA_R_64F>)
