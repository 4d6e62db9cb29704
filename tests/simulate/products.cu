// cuBLAS and cuBLASLt against plain loops. It prints each result that differs. An argument names a fault to make.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <mma.h>

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#define OK(call) if (call) printf("line %d failed\n", __LINE__)
#define NEAR(a, b, room) if (!(fabs((double)(a) - (b)) <= room)) printf("line %d: %g is not %g\n", __LINE__, (double)(a), (double)(b))

template <class T> struct Values : std::vector<T> {
    explicit Values(size_t count) {
        static unsigned state = 1;
        for (size_t i = 0; i < count; i++) this->push_back(T(float((state = state * 1103515245 + 12345) >> 16 & 15) / 4 - 2));
        cudaMalloc(&there, count * sizeof(T));
        cudaMemcpy(there, this->data(), count * sizeof(T), cudaMemcpyDefault);
    }
    std::vector<T> now() const {
        std::vector<T> found(this->size());
        cudaMemcpy(found.data(), there, found.size() * sizeof(T), cudaMemcpyDefault);
        return found;
    }
    T *there;
};

const int M = 19, N = 7, K = 5, LD = 21, SIZE = LD * LD;
cublasHandle_t blas;

template <class T> double dot(const Values<T> &a, const Values<T> &b, int i, int j, int op_a, int op_b, int start = 0) {
    double sum = 0;
    for (int k = 0; k < K; k++) sum += (double)(float)a[start + (op_a ? k + i * LD : i + k * LD)] * (float)b[start + (op_b ? j + k * LD : k + j * LD)];
    return sum;
}

template <class T, class Scalar> void products(cudaDataType type, cublasComputeType_t compute) {
    for (int ops = 0; ops < 4; ops++) {
        Values<T> a(2 * SIZE), b(2 * SIZE), c(2 * SIZE);
        Scalar alpha = 2, beta = -1;
        OK(cublasGemmStridedBatchedEx(blas, cublasOperation_t(ops & 1), cublasOperation_t(ops / 2), M, N, K, &alpha, a.there, type, LD, SIZE,
                                      b.there, type, LD, SIZE, &beta, c.there, type, LD, SIZE, 2, compute, CUBLAS_GEMM_DEFAULT));
        std::vector<T> found = c.now();
        for (int at = 0; at < 2 * SIZE; at++) {
            int i = at % LD, j = at % SIZE / LD;
            double old = (float)c[at], wanted = i < M && j < N ? 2 * dot(a, b, i, j, ops & 1, ops / 2, at / SIZE * SIZE) - old : old;
            NEAR((float)found[at], (float)T(wanted), 0);
        }
    }
}

void repeated_products() {
    Values<float> a(SIZE), b(SIZE), c(SIZE);
    double sum = dot(a, b, 0, 0, 0, 0);
    auto first_after = [&](float alpha, float beta) {
        for (int i = 0; i < 3; i++) OK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &alpha, a.there, LD, b.there, LD, &beta, c.there, LD));
        return c.now()[0];
    };
    NEAR(first_after(1, 0), sum, 0);
    NEAR(first_after(2, 0), 2 * sum, 0);
    NEAR(first_after(1, 1), 5 * sum, 0);
    cudaMemset(a.there, 0, SIZE * sizeof(float));
    NEAR(first_after(2, 0), 0, 0);
    OK(!sum);
}

void table_of_products() {
    Values<float> a(SIZE), b(SIZE), c(SIZE), scalars(2);
    float *table[] = {a.there, b.there, c.there}, **there;
    cudaMalloc(&there, sizeof table);
    cudaMemcpy(there, table, sizeof table, cudaMemcpyDefault);
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSgemmBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, scalars.there, there, LD, there + 1, LD, scalars.there + 1, there + 2, LD, 1));
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
    NEAR(c.now()[3 + 2 * LD], scalars[0] * dot(a, b, 3, 2, 0, 0) + scalars[1] * c[3 + 2 * LD], 0);
}

void tf32_rounds_the_factors() {
    Values<float> a(1), c(1);
    float value = 1 + 0x1p-12f, one = 1, zero = 0;
    OK(cublasSetVector(1, 4, &value, 1, a.there, 1));
    OK(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    OK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a.there, 1, a.there, 1, &zero, c.there, 1));
    OK(cublasSetMathMode(blas, CUBLAS_DEFAULT_MATH));
    NEAR(c.now()[0], 1, 0);
}

void vectors() {
    Values<double> a(SIZE), x(2 * M), y(M);
    double two = 2, one = 1, result, wanted = 0, column = 0;
    for (int i = 0; i < M; i++) wanted += x[2 * i] * y[M - 1 - i], column += a[i + 3 * LD] * x[2 * i];
    OK(cublasDdot(blas, M, x.there, 2, y.there, -1, &result));
    NEAR(result, wanted, 0);
    OK(cublasDgemv(blas, CUBLAS_OP_T, M, N, &two, a.there, LD, x.there, 2, &one, y.there, 1));
    OK(cublasDaxpy(blas, M, &two, x.there, 1, y.there, 1));
    NEAR(y.now()[3], 2 * column + y[3] + 2 * x[3], 0);
    OK(cublasDger(blas, M, N, &two, x.there, 1, x.there, 2, a.there, LD));
    NEAR(a.now()[4 + 3 * LD], a[4 + 3 * LD] + 2 * x[4] * x[6], 0);
    OK(cublasDnrm2(blas, 2, x.there, 3, &result));
    NEAR(result, hypot(x[0], x[3]), 1e-15);
}

void epilogue_on_rows() {
    Values<float> a(SIZE), b(SIZE), d(SIZE), bias(M), before(SIZE);
    cublasLtHandle_t light;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t left, right, result;
    int by_rows = CUBLASLT_ORDER_ROW, epilogue = CUBLASLT_EPILOGUE_GELU_AUX_BIAS;
    int64_t leading = LD;
    float one = 1, zero = 0;
    OK(cublasLtCreate(&light) || cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatrixLayoutCreate(&left, CUDA_R_32F, M, K, LD) || cublasLtMatrixLayoutCreate(&right, CUDA_R_32F, K, N, LD));
    OK(cublasLtMatrixLayoutCreate(&result, CUDA_R_32F, M, N, LD));
    OK(cublasLtMatrixLayoutSetAttribute(left, CUBLASLT_MATRIX_LAYOUT_ORDER, &by_rows, sizeof by_rows));
    OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.there, 8));
    OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, &before.there, 8));
    OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, &leading, 8));
    OK(cublasLtMatmul(light, product, &one, a.there, left, b.there, right, &zero, nullptr, result, d.there, result, nullptr, nullptr, 0, 0));
    for (int i = 0; i < M; i++) {
        double sum = dot(a, b, i, 2, 1, 0) + bias[i];
        NEAR(before.now()[i + 2 * LD], sum, 0);
        NEAR(d.now()[i + 2 * LD], sum * (1 + erf(sum / sqrt(2))) / 2, 1e-3);
    }
}

const int ROWS = 32, COLUMNS = 112, DEPTH = 80;

template <class T, class Sum> __global__ void on_tensor_cores(Sum *c, const T *a, const T *b) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, T, col_major> left;
    fragment<matrix_b, 16, 16, 16, T, col_major> right;
    fragment<accumulator, 16, 16, 16, Sum> sum;
    int row = 16 * blockIdx.x, column = 16 * blockIdx.y;
    fill_fragment(sum, 0);
    for (int k = 0; k < DEPTH; k += 16) {
        load_matrix_sync(left, a + row + k * ROWS, ROWS), load_matrix_sync(right, b + k + column * DEPTH, DEPTH);
        mma_sync(sum, left, right, sum);
    }
    store_matrix_sync(c + row + column * ROWS, sum, ROWS, mem_col_major);
}

template <class T> __global__ void roughen(T *x) { x[blockIdx.x] = sinf(blockIdx.x * 7.f) * (blockIdx.x % 5 + 0.1f); }

// It prints whether cuBLAS gives the kernel's bits.
template <class T, class Sum> void beside_a_kernel(cudaDataType type, cudaDataType sum_type, cublasComputeType_t compute) {
    Values<T> a(ROWS * DEPTH), b(DEPTH * COLUMNS);
    Values<Sum> ours(ROWS * COLUMNS), theirs(ROWS * COLUMNS);
    roughen<<<a.size(), 1>>>(a.there), roughen<<<b.size(), 1>>>(b.there);
    on_tensor_cores<<<dim3(ROWS / 16, COLUMNS / 16), 32>>>(ours.there, a.there, b.there);
    Sum one = 1, zero = 0;
    OK(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, ROWS, COLUMNS, DEPTH, &one, a.there, type, ROWS, b.there, type, DEPTH, &zero,
                    theirs.there, sum_type, ROWS, compute, CUBLAS_GEMM_DEFAULT));
    printf(ours.now() == theirs.now() ? "same " : "other ");
}

void bits() {
    beside_a_kernel<__half, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    beside_a_kernel<__half, __half>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
    beside_a_kernel<__nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    beside_a_kernel<__half, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F_PEDANTIC);
}

void fault(const std::string &name) {
    Values<float> a(M * K), b(K * N), c(M * N);
    float one = 1, *result = name == "host_matrix" ? c.data() : c.there;
    if (name == "fresh") cudaMalloc(&result, M * N * sizeof one);
    printf("%d", cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, name == "device_scalar" ? a.there : &one, a.there,
                             M + (name == "overrun") - (name == "narrow"), b.there, K, &one, result, M));
}

int main(int count, char **words) {
    OK(cublasCreate(&blas));
    if (count > 1) return words[1] == std::string("bits") ? bits() : fault(words[1]), 0;
    products<float, float>(CUDA_R_32F, CUBLAS_COMPUTE_32F);
    products<double, double>(CUDA_R_64F, CUBLAS_COMPUTE_64F);
    products<__half, float>(CUDA_R_16F, CUBLAS_COMPUTE_32F);
    products<__nv_bfloat16, float>(CUDA_R_16BF, CUBLAS_COMPUTE_32F);
    repeated_products();
    table_of_products();
    tf32_rounds_the_factors();
    vectors();
    epilogue_on_rows();
}
