// cuBLAS: its handles, its copies and its general products.
#include "../copies.h"
#include "../device.h"
#include "handle.h"

LASTING(blas_handles, Handles<BlasHandle>)("handle");

SERVE(BLAS, QUERY, cublasCreate_v2, void **handle) { give(handle, blas_handles.add(std::make_shared<BlasHandle>())); }
SERVE_AS(BLAS, QUERY, cublasLtCreate, cublasCreate_v2)

SERVE(BLAS, QUERY, cublasDestroy_v2, void *handle) {
    blas_handles.remove(handle);
    wait_for_device(); // as its manual says
}
SERVE_AS(BLAS, QUERY, cublasLtDestroy, cublasDestroy_v2)

SERVE(BLAS, QUERY, cublasGetVersion_v2, void *, int *version) { give(version, CUBLAS_VERSION); }
SERVE_DIRECTLY(size_t, cublasLtGetVersion) { return CUBLAS_VERSION; }
SERVE(BLAS, QUERY, cublasSetStream_v2, void *handle, cudaStream_t stream) { blas_handles[handle].stream = stream; }
SERVE(BLAS, QUERY, cublasGetStream_v2, void *handle, cudaStream_t *stream) {
    give(stream, blas_handles[handle].stream);
}
SERVE(BLAS, QUERY, cublasSetPointerMode_v2, void *handle, cublasPointerMode_t mode) {
    blas_handles[handle].pointer_mode = mode;
}
SERVE(BLAS, QUERY, cublasGetPointerMode_v2, void *handle, cublasPointerMode_t *mode) {
    give(mode, blas_handles[handle].pointer_mode);
}
SERVE(BLAS, QUERY, cublasSetMathMode, void *handle, cublasMath_t mode) { blas_handles[handle].math = mode; }
SERVE(BLAS, QUERY, cublasGetMathMode, void *handle, cublasMath_t *mode) { give(mode, blas_handles[handle].math); }
SERVE_AS(BLAS, QUERY, cublasSetWorkspace_v2, nothing)
SERVE_AS(BLAS, QUERY, cublasSetAtomicsMode, nothing)

SERVE_DIRECTLY(const char *, cublasGetStatusName, cublasStatus_t status) {
    switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case CUBLAS_STATUS_ALLOC_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "CUBLAS_STATUS_INTERNAL_ERROR";
    }
}
SERVE_DIRECTLY(const char *, cublasGetStatusString, cublasStatus_t status) { return serve_cublasGetStatusName(status); }
SERVE_DIRECTLY(const char *, cublasLtGetStatusName, cublasStatus_t status) { return serve_cublasGetStatusName(status); }
SERVE_DIRECTLY(const char *, cublasLtGetStatusString, cublasStatus_t status) {
    return serve_cublasGetStatusName(status);
}

// ---- Copies

static Copy matrix_copy(int rows, int columns, size_t size, const void *from, int from_leading, void *to,
                        int to_leading) {
    demand(rows >= 0 && columns >= 0 && from_leading > 0 && to_leading > 0,
           "a size is negative, or a step is not positive");
    return copy_of_rows(to, to_leading * size, from, from_leading * size, rows * size, columns, cudaMemcpyDefault);
}

SERVE(BLAS, WORK, cublasSetMatrix, int rows, int columns, int size, const void *from, int from_leading, void *to,
      int to_leading) {
    copy_now(matrix_copy(rows, columns, size, from, from_leading, to, to_leading));
}

SERVE(BLAS, WORK, cublasSetMatrixAsync, int rows, int columns, int size, const void *from, int from_leading, void *to,
      int to_leading, cudaStream_t stream) {
    copy_on(stream, matrix_copy(rows, columns, size, from, from_leading, to, to_leading));
}

SERVE(BLAS, WORK, cublasSetVector, int count, int size, const void *from, int from_step, void *to, int to_step) {
    copy_now(matrix_copy(1, count, size, from, from_step, to, to_step));
}

SERVE(BLAS, WORK, cublasSetVectorAsync, int count, int size, const void *from, int from_step, void *to, int to_step,
      cudaStream_t stream) {
    copy_on(stream, matrix_copy(1, count, size, from, from_step, to, to_step));
}

SERVE_AS(BLAS, WORK, cublasGetMatrix, cublasSetMatrix)
SERVE_AS(BLAS, WORK, cublasGetMatrixAsync, cublasSetMatrixAsync)
SERVE_AS(BLAS, WORK, cublasGetVector, cublasSetVector)
SERVE_AS(BLAS, WORK, cublasGetVectorAsync, cublasSetVectorAsync)

// ---- Products

static void submit_products(const BlasHandle &handle, cublasComputeType_t compute, const void *alpha_at, Batch a,
                            Batch b, const void *beta_at, Batch c, int count) {
    demand(count >= 0, "its batch count is negative");
    Precision precision = precision_of(compute, a.first.type);
    cudaDataType scalar_type = scalar_type_of(compute, is_complex(c.first.type));
    Scalar alpha = handle.scalar("alpha", alpha_at, scalar_type), beta = handle.scalar("beta", beta_at, scalar_type);
    Recipe recipe;
    recipe.add(&submit_products, compute, count);
    for (const Scalar &scalar : {alpha, beta}) scalar.add_to(recipe);
    for (const Batch &batch : {a, b, c}) batch.first.add_to(recipe.add(batch.stride, batch.is_table));
    submit_product(handle.stream, recipe, [=](Step &step) {
        Number scale = alpha.read(step);
        for (int i = 0; i < count; i++) {
            Operand result = c.member(i, step);
            HostMatrix sum = scale == 0.0
                                 ? result.zeros()
                                 : multiplied(a.member(i, step).read(step), b.member(i, step).read(step), precision);
            scale_and_add(sum, scale, beta.read(step), result, step);
            result.write(step, sum);
        }
    });
}

static cublasComputeType_t under_math_mode(cublasComputeType_t compute, cublasMath_t math) {
    int mode = math & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    if (compute == CUBLAS_COMPUTE_16F && mode == CUBLAS_PEDANTIC_MATH) return CUBLAS_COMPUTE_16F_PEDANTIC;
    if (compute == CUBLAS_COMPUTE_32F && mode == CUBLAS_PEDANTIC_MATH) return CUBLAS_COMPUTE_32F_PEDANTIC;
    return compute == CUBLAS_COMPUTE_32F && mode == CUBLAS_TF32_TENSOR_OP_MATH ? CUBLAS_COMPUTE_32F_FAST_TF32 : compute;
}

#define PRODUCT void *handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const void *alpha

template <bool HAS_TABLES>
static void serve_products(PRODUCT, const void *a, cudaDataType type_a, int lda, int64_t stride_a, const void *b,
                           cudaDataType type_b, int ldb, int64_t stride_b, const void *beta, void *c,
                           cudaDataType type_c, int ldc, int64_t stride_c, int count, cublasComputeType_t compute) {
    const BlasHandle &blas = blas_handles[handle];
    if (type_a != type_b) fail(cudaErrorNotSupported, "A and B are of different types");
    submit_products(blas, under_math_mode(compute, blas.math), alpha,
                    {Operand::matrix("A", a, type_a, m, k, lda, op_a), stride_a, HAS_TABLES},
                    {Operand::matrix("B", b, type_b, k, n, ldb, op_b), stride_b, HAS_TABLES}, beta,
                    {Operand::matrix("C", c, type_c, m, n, ldc), stride_c, HAS_TABLES}, count);
}
SERVE_AS(BLAS, WORK, cublasGemmStridedBatchedEx, products<false>)

SERVE(BLAS, WORK, cublasGemmBatchedEx, PRODUCT, const void *a, cudaDataType type_a, int lda, const void *b,
      cudaDataType type_b, int ldb, const void *beta, void *c, cudaDataType type_c, int ldc, int count,
      cublasComputeType_t compute) {
    serve_products<true>(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c, type_c, ldc,
                         0, count, compute);
}

SERVE(BLAS, WORK, cublasGemmEx, PRODUCT, const void *a, cudaDataType type_a, int lda, const void *b,
      cudaDataType type_b, int ldb, const void *beta, void *c, cudaDataType type_c, int ldc,
      cublasComputeType_t compute) {
    serve_products<false>(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c, type_c,
                          ldc, 0, 1, compute);
}

SERVE(BLAS, WORK, cublasSgemmEx, PRODUCT, const void *a, cudaDataType type_a, int lda, const void *b,
      cudaDataType type_b, int ldb, const void *beta, void *c, cudaDataType type_c, int ldc) {
    serve_cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc,
                       CUBLAS_COMPUTE_32F);
}

template <cudaDataType T>
static void serve_gemm(PRODUCT, const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc) {
    serve_cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, T, lda, b, T, ldb, beta, c, T, ldc,
                       verifier_compute_type(T));
}

template <cudaDataType T>
static void serve_gemm_batched(PRODUCT, const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
                               int ldc, int count) {
    serve_cublasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, T, lda, b, T, ldb, beta, c, T, ldc, count,
                              verifier_compute_type(T));
}

template <cudaDataType T>
static void serve_gemm_strided(PRODUCT, const void *a, int lda, int64_t stride_a, const void *b, int ldb,
                               int64_t stride_b, const void *beta, void *c, int ldc, int64_t stride_c, int count) {
    serve_products<false>(handle, op_a, op_b, m, n, k, alpha, a, T, lda, stride_a, b, T, ldb, stride_b, beta, c, T, ldc,
                          stride_c, count, verifier_compute_type(T));
}
#undef PRODUCT

template <cudaDataType T>
static void serve_gemv(void *handle, cublasOperation_t op, int m, int n, const void *alpha, const void *a, int lda,
                       const void *x, int x_step, const void *beta, void *y, int y_step) {
    demand(x_step && y_step, "a step is 0");
    if (op != CUBLAS_OP_N) std::swap(m, n);
    submit_products(blas_handles[handle], verifier_compute_type(T), alpha, {Operand::matrix("A", a, T, m, n, lda, op)},
                    {Operand::vector("x", x, T, n, x_step)}, beta, {Operand::vector("y", y, T, m, y_step)}, m && n);
}

SERVE_ALL_TYPES(gemm_v2, gemm)
SERVE_ALL_TYPES(gemmBatched, gemm_batched)
SERVE_ALL_TYPES(gemmStridedBatched, gemm_strided)
SERVE_ALL_TYPES(gemv_v2, gemv)
SERVE_COMPLEX(gemm3m, gemm)
SERVE_AS(BLAS, WORK, cublasHgemm, gemm<CUDA_R_16F>)
SERVE_AS(BLAS, WORK, cublasHgemmBatched, gemm_batched<CUDA_R_16F>)
SERVE_AS(BLAS, WORK, cublasHgemmStridedBatched, gemm_strided<CUDA_R_16F>)
