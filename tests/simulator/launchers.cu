// Host functions on 128 floats.
#include <assert.h>
#include <stdlib.h>

#define LAUNCHER(name) extern "C" void name(float *y, float *x)
#define CHECK(call) if ((call) != cudaSuccess) abort()

__constant__ float factor = 2;
__device__ int launches;
__managed__ int managed = 5;

template <class T> __global__ void scale(T *y, const T *x, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = factor * x[i];
    if (blockIdx.x + threadIdx.x == 0) launches++, managed++;
}

__global__ void staged(float *y) {
    extern __shared__ float far[];
    far[20000 + threadIdx.x] = threadIdx.x;
    __syncthreads();
    y[threadIdx.x] = far[20127 - threadIdx.x];
}

LAUNCHER(through_a_workspace) {
    float *workspace, on_host[128];
    cudaStream_t stream;
    cudaEvent_t done;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaEventCreate(&done));
    CHECK(cudaMallocAsync(&workspace, sizeof on_host, stream));
    scale<<<2, 32, 0, stream>>>(workspace, x, 128);
    CHECK(cudaEventRecord(done, stream));
    CHECK(cudaEventSynchronize(done));
    CHECK(cudaMemcpy(on_host, workspace, sizeof on_host, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(y, on_host, sizeof on_host, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(y, 0, sizeof(float)));
    CHECK(cudaFreeAsync(workspace, stream));
}

LAUNCHER(with_symbols) {
    float three = 3;
    int count;
    CHECK(cudaMemcpyToSymbol(factor, &three, sizeof three));
    scale<<<1, 128>>>(y, x, 128);
    CHECK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
    float counts[] = {(float)count, (float)managed};
    CHECK(cudaMemcpy(y, counts, sizeof counts, cudaMemcpyDefault));
}

LAUNCHER(sized_for_the_device) {
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    int grid, block, warp;
    CHECK(cudaGetDeviceProperties(&properties, 0));
    CHECK(cudaDeviceGetAttribute(&warp, cudaDevAttrWarpSize, 0));
    CHECK(cudaFuncGetAttributes(&attributes, scale<float>));
    CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, scale<float>));
    cudaLaunchConfig_t config = {dim3(grid), dim3(block)};
    CHECK(cudaLaunchKernelEx(&config, scale<float>, y, x, 128));
    float facts[] = {(float)properties.major, (float)warp, (float)attributes.ptxVersion, (float)grid, (float)block};
    CHECK(cudaMemcpy(y, facts, sizeof facts, cudaMemcpyHostToDevice));
}

LAUNCHER(with_a_lasting_workspace) {
    static float *workspace;
    if (!workspace) CHECK(cudaMalloc(&workspace, 512));
    scale<<<1, 128>>>(workspace, x, 128);
    scale<<<1, 128>>>(y, workspace, 128);
}

LAUNCHER(opts_in) {
    CHECK(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000));
    staged<<<1, 128, 90000>>>(y);
}

LAUNCHER(does_not_opt_in) { scale<<<1, 128, 90000>>>(y, x, 128); }

LAUNCHER(ignores_a_bad_launch) {
    scale<<<1, 2048>>>(y, x, 128);
    cudaGetLastError();
}

LAUNCHER(aborts_at_a_bad_launch) {
    scale<<<0, 32>>>(y, x, 128);
    CHECK(cudaGetLastError());
}

LAUNCHER(leaves_an_error) { cudaSetDevice(3); }
LAUNCHER(copies_too_much) { cudaMemcpy(y, x, 1 << 30, cudaMemcpyDeviceToDevice); }
LAUNCHER(frees_what_it_was_given) { cudaFree(x); }

LAUNCHER(uses_freed_memory) {
    float *gone;
    cudaMalloc(&gone, 512);
    cudaFree(gone);
    scale<<<1, 128>>>(y, gone, 128);
}

LAUNCHER(passes_host_memory) {
    float on_host[128] = {};
    scale<<<1, 128>>>(y, on_host, 128);
}

LAUNCHER(loops_until_a_result) {
    for (float result = 0; result == 0;) {
        scale<<<1, 2048>>>(y, x, 128);
        if (cudaMemcpy(&result, y, sizeof result, cudaMemcpyDeviceToHost)) return;
    }
}

extern "C" int cublasSscal_v2(void *, int, const float *, float *, int);
LAUNCHER(calls_cublas) { cublasSscal_v2(nullptr, 128, x, y, 1); }

extern "C" int cublasLtFind(int *count);
static int algorithms() {
    int count = 0;
    cublasLtFind(&count);
    return count;
}
LAUNCHER(exits_without_an_algorithm) { if (!algorithms()) exit(1); }
LAUNCHER(asserts_an_algorithm) { assert(algorithms()); }
LAUNCHER(throws_without_an_algorithm) { if (!algorithms()) throw 1; }

LAUNCHER(catches_its_exception) {
    try {
        throw 128;
    } catch (int count) {
        scale<<<1, count>>>(y, x, count);
    }
}

LAUNCHER(makes_a_graph) {
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
}
