/* Declarations of the cuBLAS calls that the simulator serves, for toolkits that have no cuBLAS. Names, values and
 * parameters are those of NVIDIA's cuBLAS manual, so what is built against them also runs on the real library. */
#pragma once
#include <cuComplex.h>
#include <driver_types.h>
#include <library_types.h>
#include <stdint.h>
#if defined(__cplusplus) && !defined(VERIFIER_WITHOUT_HALVES)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#define CUBLAS_VER_MAJOR 13
#define CUBLAS_VER_MINOR 0
#define CUBLAS_VER_PATCH 0
#define CUBLAS_VERSION 130000
#define CUBLASWINAPI
#define CUBLAS_API_H_ /* by which code tells that cuBLAS is there */

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_INVALID_VALUE = 7,
    CUBLAS_STATUS_ARCH_MISMATCH = 8,
    CUBLAS_STATUS_MAPPING_ERROR = 11,
    CUBLAS_STATUS_EXECUTION_FAILED = 13,
    CUBLAS_STATUS_INTERNAL_ERROR = 14,
    CUBLAS_STATUS_NOT_SUPPORTED = 15,
    CUBLAS_STATUS_LICENSE_ERROR = 16
} cublasStatus_t;

typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C } cublasOperation_t;
typedef enum { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, CUBLAS_FILL_MODE_FULL } cublasFillMode_t;
typedef enum { CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT } cublasDiagType_t;
typedef enum { CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT } cublasSideMode_t;
typedef enum { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE } cublasPointerMode_t;
typedef enum { CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED } cublasAtomicsMode_t;

typedef enum {
    CUBLAS_GEMM_DFALT = -1,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_GEMM_ALGO0 = 0,
    CUBLAS_GEMM_ALGO23 = 23,
    CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
    CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
    CUBLAS_GEMM_ALGO0_TENSOR_OP = 100,
    CUBLAS_GEMM_ALGO15_TENSOR_OP = 115
} cublasGemmAlgo_t;

typedef enum {
    CUBLAS_DEFAULT_MATH = 0,
    CUBLAS_TENSOR_OP_MATH = 1,
    CUBLAS_PEDANTIC_MATH = 2,
    CUBLAS_TF32_TENSOR_OP_MATH = 3,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
} cublasMath_t;

typedef enum {
    CUBLAS_COMPUTE_16F = 64,
    CUBLAS_COMPUTE_16F_PEDANTIC = 65,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_COMPUTE_32F_PEDANTIC = 69,
    CUBLAS_COMPUTE_64F = 70,
    CUBLAS_COMPUTE_64F_PEDANTIC = 71,
    CUBLAS_COMPUTE_32I = 72,
    CUBLAS_COMPUTE_32I_PEDANTIC = 73,
    CUBLAS_COMPUTE_32F_FAST_16F = 74,
    CUBLAS_COMPUTE_32F_FAST_16BF = 75,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77
} cublasComputeType_t;

typedef cudaDataType cublasDataType_t;
typedef struct cublasContext *cublasHandle_t;

#define cublasCreate cublasCreate_v2
#define cublasDestroy cublasDestroy_v2
#define cublasGetVersion cublasGetVersion_v2
#define cublasSetWorkspace cublasSetWorkspace_v2
#define cublasSetStream cublasSetStream_v2
#define cublasGetStream cublasGetStream_v2
#define cublasSetPointerMode cublasSetPointerMode_v2
#define cublasGetPointerMode cublasGetPointerMode_v2

cublasStatus_t cublasCreate(cublasHandle_t *handle);
cublasStatus_t cublasDestroy(cublasHandle_t handle);
cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version);
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *stream);
cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode);
cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t *mode);
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode);
cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode);
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode);
const char *cublasGetStatusName(cublasStatus_t status);
const char *cublasGetStatusString(cublasStatus_t status);

cublasStatus_t cublasSetVector(int n, int size, const void *x, int incx, void *y, int incy);
cublasStatus_t cublasGetVector(int n, int size, const void *x, int incx, void *y, int incy);
cublasStatus_t cublasSetMatrix(int rows, int cols, int size, const void *a, int lda, void *b, int ldb);
cublasStatus_t cublasGetMatrix(int rows, int cols, int size, const void *a, int lda, void *b, int ldb);
cublasStatus_t cublasSetVectorAsync(int n, int size, const void *x, int incx, void *y, int incy, cudaStream_t stream);
cublasStatus_t cublasGetVectorAsync(int n, int size, const void *x, int incx, void *y, int incy, cudaStream_t stream);
cublasStatus_t cublasSetMatrixAsync(int rows, int cols, int size, const void *a, int lda, void *b, int ldb,
                                    cudaStream_t stream);
cublasStatus_t cublasGetMatrixAsync(int rows, int cols, int size, const void *a, int lda, void *b, int ldb,
                                    cudaStream_t stream);

#define VERIFIER_PRODUCT cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k

#define VERIFIER_PRODUCTS(gemm, batched, strided, T)                                                                   \
    cublasStatus_t gemm(VERIFIER_PRODUCT, const T *alpha, const T *a, int lda, const T *b, int ldb, const T *beta,     \
                        T *c, int ldc);                                                                                \
    cublasStatus_t batched(VERIFIER_PRODUCT, const T *alpha, const T *const a[], int lda, const T *const b[], int ldb, \
                           const T *beta, T *const c[], int ldc, int count);                                           \
    cublasStatus_t strided(VERIFIER_PRODUCT, const T *alpha, const T *a, int lda, long long stridea, const T *b,       \
                           int ldb, long long strideb, const T *beta, T *c, int ldc, long long stridec, int count);

VERIFIER_PRODUCTS(cublasSgemm_v2, cublasSgemmBatched, cublasSgemmStridedBatched, float)
VERIFIER_PRODUCTS(cublasDgemm_v2, cublasDgemmBatched, cublasDgemmStridedBatched, double)
VERIFIER_PRODUCTS(cublasCgemm_v2, cublasCgemmBatched, cublasCgemmStridedBatched, cuComplex)
VERIFIER_PRODUCTS(cublasZgemm_v2, cublasZgemmBatched, cublasZgemmStridedBatched, cuDoubleComplex)
#if defined(__cplusplus) && !defined(VERIFIER_WITHOUT_HALVES)
VERIFIER_PRODUCTS(cublasHgemm, cublasHgemmBatched, cublasHgemmStridedBatched, __half)
#endif

#define VERIFIER_TRIANGULAR                                                                       \
    cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t trans, \
        cublasDiagType_t diagonal, int m, int n

#define VERIFIER_ROUTINES(P, T)                                                                                       \
    cublasStatus_t cublas##P##gemv_v2(cublasHandle_t handle, cublasOperation_t trans, int m, int n, const T *alpha,   \
                                      const T *a, int lda, const T *x, int incx, const T *beta, T *y, int incy);      \
    cublasStatus_t cublas##P##geam(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,  \
                                   int n, const T *alpha, const T *a, int lda, const T *beta, const T *b, int ldb,    \
                                   T *c, int ldc);                                                                    \
    cublasStatus_t cublas##P##symm_v2(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, int m,     \
                                      int n, const T *alpha, const T *a, int lda, const T *b, int ldb, const T *beta, \
                                      T *c, int ldc);                                                                 \
    cublasStatus_t cublas##P##syrk_v2(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t trans, int n,   \
                                      int k, const T *alpha, const T *a, int lda, const T *beta, T *c, int ldc);      \
    cublasStatus_t cublas##P##trmm_v2(VERIFIER_TRIANGULAR, const T *alpha, const T *a, int lda, const T *b, int ldb,  \
                                      T *c, int ldc);                                                                 \
    cublasStatus_t cublas##P##trsm_v2(VERIFIER_TRIANGULAR, const T *alpha, const T *a, int lda, T *b, int ldb);       \
    cublasStatus_t cublas##P##trsmBatched(VERIFIER_TRIANGULAR, const T *alpha, const T *const a[], int lda,           \
                                          T *const b[], int ldb, int count);                                          \
    cublasStatus_t cublas##P##axpy_v2(cublasHandle_t handle, int n, const T *alpha, const T *x, int incx, T *y,       \
                                      int incy);                                                                      \
    cublasStatus_t cublas##P##scal_v2(cublasHandle_t handle, int n, const T *alpha, T *x, int incx);                  \
    cublasStatus_t cublas##P##copy_v2(cublasHandle_t handle, int n, const T *x, int incx, T *y, int incy);            \
    cublasStatus_t cublas##P##swap_v2(cublasHandle_t handle, int n, T *x, int incx, T *y, int incy);

#define VERIFIER_REAL_ROUTINES(P, p, T)                                                                         \
    cublasStatus_t cublas##P##ger_v2(cublasHandle_t handle, int m, int n, const T *alpha, const T *x, int incx, \
                                     const T *y, int incy, T *a, int lda);                                      \
    cublasStatus_t cublas##P##dot_v2(cublasHandle_t handle, int n, const T *x, int incx, const T *y, int incy,  \
                                     T *result);                                                                \
    cublasStatus_t cublas##P##nrm2_v2(cublasHandle_t handle, int n, const T *x, int incx, T *result);           \
    cublasStatus_t cublas##P##asum_v2(cublasHandle_t handle, int n, const T *x, int incx, T *result);           \
    cublasStatus_t cublasI##p##amax_v2(cublasHandle_t handle, int n, const T *x, int incx, int *result);

#define VERIFIER_COMPLEX_ROUTINES(P, nrm2, T, Real)                                                                    \
    cublasStatus_t cublas##P##gemm3m(VERIFIER_PRODUCT, const T *alpha, const T *a, int lda, const T *b, int ldb,       \
                                     const T *beta, T *c, int ldc);                                                    \
    cublasStatus_t cublas##P##hemm_v2(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, int m,      \
                                      int n, const T *alpha, const T *a, int lda, const T *b, int ldb, const T *beta,  \
                                      T *c, int ldc);                                                                  \
    cublasStatus_t cublas##P##herk_v2(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t trans, int n,    \
                                      int k, const Real *alpha, const T *a, int lda, const Real *beta, T *c, int ldc); \
    cublasStatus_t cublas##P##geru_v2(cublasHandle_t handle, int m, int n, const T *alpha, const T *x, int incx,       \
                                      const T *y, int incy, T *a, int lda);                                            \
    cublasStatus_t cublas##P##dotu_v2(cublasHandle_t handle, int n, const T *x, int incx, const T *y, int incy,        \
                                      T *result);                                                                      \
    cublasStatus_t cublas##P##dotc_v2(cublasHandle_t handle, int n, const T *x, int incx, const T *y, int incy,        \
                                      T *result);                                                                      \
    cublasStatus_t nrm2(cublasHandle_t handle, int n, const T *x, int incx, Real *result);

VERIFIER_ROUTINES(S, float)
VERIFIER_ROUTINES(D, double)
VERIFIER_ROUTINES(C, cuComplex)
VERIFIER_ROUTINES(Z, cuDoubleComplex)
VERIFIER_REAL_ROUTINES(S, s, float)
VERIFIER_REAL_ROUTINES(D, d, double)
VERIFIER_COMPLEX_ROUTINES(C, cublasScnrm2_v2, cuComplex, float)
VERIFIER_COMPLEX_ROUTINES(Z, cublasDznrm2_v2, cuDoubleComplex, double)

#define cublasSgemm cublasSgemm_v2
#define cublasDgemm cublasDgemm_v2
#define cublasCgemm cublasCgemm_v2
#define cublasZgemm cublasZgemm_v2
#define cublasSgemv cublasSgemv_v2
#define cublasDgemv cublasDgemv_v2
#define cublasCgemv cublasCgemv_v2
#define cublasZgemv cublasZgemv_v2
#define cublasSsymm cublasSsymm_v2
#define cublasDsymm cublasDsymm_v2
#define cublasCsymm cublasCsymm_v2
#define cublasZsymm cublasZsymm_v2
#define cublasSsyrk cublasSsyrk_v2
#define cublasDsyrk cublasDsyrk_v2
#define cublasCsyrk cublasCsyrk_v2
#define cublasZsyrk cublasZsyrk_v2
#define cublasStrmm cublasStrmm_v2
#define cublasDtrmm cublasDtrmm_v2
#define cublasCtrmm cublasCtrmm_v2
#define cublasZtrmm cublasZtrmm_v2
#define cublasStrsm cublasStrsm_v2
#define cublasDtrsm cublasDtrsm_v2
#define cublasCtrsm cublasCtrsm_v2
#define cublasZtrsm cublasZtrsm_v2
#define cublasSaxpy cublasSaxpy_v2
#define cublasDaxpy cublasDaxpy_v2
#define cublasCaxpy cublasCaxpy_v2
#define cublasZaxpy cublasZaxpy_v2
#define cublasSscal cublasSscal_v2
#define cublasDscal cublasDscal_v2
#define cublasCscal cublasCscal_v2
#define cublasZscal cublasZscal_v2
#define cublasScopy cublasScopy_v2
#define cublasDcopy cublasDcopy_v2
#define cublasCcopy cublasCcopy_v2
#define cublasZcopy cublasZcopy_v2
#define cublasSswap cublasSswap_v2
#define cublasDswap cublasDswap_v2
#define cublasCswap cublasCswap_v2
#define cublasZswap cublasZswap_v2
#define cublasSger cublasSger_v2
#define cublasDger cublasDger_v2
#define cublasSdot cublasSdot_v2
#define cublasDdot cublasDdot_v2
#define cublasSnrm2 cublasSnrm2_v2
#define cublasDnrm2 cublasDnrm2_v2
#define cublasSasum cublasSasum_v2
#define cublasDasum cublasDasum_v2
#define cublasIsamax cublasIsamax_v2
#define cublasIdamax cublasIdamax_v2
#define cublasChemm cublasChemm_v2
#define cublasZhemm cublasZhemm_v2
#define cublasCherk cublasCherk_v2
#define cublasZherk cublasZherk_v2
#define cublasCgeru cublasCgeru_v2
#define cublasZgeru cublasZgeru_v2
#define cublasCdotu cublasCdotu_v2
#define cublasZdotu cublasZdotu_v2
#define cublasCdotc cublasCdotc_v2
#define cublasZdotc cublasZdotc_v2
#define cublasScnrm2 cublasScnrm2_v2
#define cublasDznrm2 cublasDznrm2_v2

cublasStatus_t cublasSgemmEx(VERIFIER_PRODUCT, const float *alpha, const void *a, cudaDataType typea, int lda,
                             const void *b, cudaDataType typeb, int ldb, const float *beta, void *c, cudaDataType typec,
                             int ldc);

#define VERIFIER_GEMM_EX                                                                            \
    VERIFIER_PRODUCT, const void *alpha, const void *a, cudaDataType typea, int lda, const void *b, \
        cudaDataType typeb, int ldb, const void *beta, void *c, cudaDataType typec, int ldc
#define VERIFIER_BATCHED_EX                                                                                         \
    VERIFIER_PRODUCT, const void *alpha, const void *const a[], cudaDataType typea, int lda, const void *const b[], \
        cudaDataType typeb, int ldb, const void *beta, void *const c[], cudaDataType typec, int ldc, int count
#define VERIFIER_STRIDED_EX                                                                                            \
    VERIFIER_PRODUCT, const void *alpha, const void *a, cudaDataType typea, int lda, long long stridea, const void *b, \
        cudaDataType typeb, int ldb, long long strideb, const void *beta, void *c, cudaDataType typec, int ldc,        \
        long long stridec, int count

cublasStatus_t cublasGemmEx(VERIFIER_GEMM_EX, cublasComputeType_t compute, cublasGemmAlgo_t algorithm);
cublasStatus_t cublasGemmBatchedEx(VERIFIER_BATCHED_EX, cublasComputeType_t compute, cublasGemmAlgo_t algorithm);
cublasStatus_t cublasGemmStridedBatchedEx(VERIFIER_STRIDED_EX, cublasComputeType_t compute, cublasGemmAlgo_t algorithm);

#ifdef __cplusplus
}

/* Code from before CUDA 11 gives the type to compute in as a cudaDataType. */
inline cublasComputeType_t verifier_compute_type(cudaDataType type) {
    return type == CUDA_R_16F                         ? CUBLAS_COMPUTE_16F
           : type == CUDA_R_64F || type == CUDA_C_64F ? CUBLAS_COMPUTE_64F
           : type == CUDA_R_32I                       ? CUBLAS_COMPUTE_32I
                                                      : CUBLAS_COMPUTE_32F;
}

inline cublasStatus_t cublasGemmEx(VERIFIER_GEMM_EX, cudaDataType compute, cublasGemmAlgo_t algorithm) {
    return cublasGemmEx(handle, transa, transb, m, n, k, alpha, a, typea, lda, b, typeb, ldb, beta, c, typec, ldc,
                        verifier_compute_type(compute), algorithm);
}

inline cublasStatus_t cublasGemmBatchedEx(VERIFIER_BATCHED_EX, cudaDataType compute, cublasGemmAlgo_t algorithm) {
    return cublasGemmBatchedEx(handle, transa, transb, m, n, k, alpha, a, typea, lda, b, typeb, ldb, beta, c, typec,
                               ldc, count, verifier_compute_type(compute), algorithm);
}

inline cublasStatus_t cublasGemmStridedBatchedEx(VERIFIER_STRIDED_EX, cudaDataType compute,
                                                 cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, a, typea, lda, stridea, b, typeb, ldb,
                                      strideb, beta, c, typec, ldc, stridec, count, verifier_compute_type(compute),
                                      algorithm);
}
#endif
