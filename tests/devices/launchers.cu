// Host functions on 128 floats, for test_launchers.py. Those that are right give 2 * x.
#include <assert.h>
#include <cublas_v2.h>
#include <stdlib.h>
#include <string.h>

// One function serves them all, so that the file is built once.
struct Launcher {
    static Launcher *last;
    Launcher(const char *name, void (*call)(float *, float *)) : name(name), call(call), next(last) { last = this; }
    const char *name;
    void (*call)(float *, float *);
    Launcher *next;
} *Launcher::last;

void launch(const char *name, float *y, float *x, cudaStream_t) {
    for (Launcher *launcher = Launcher::last; launcher; launcher = launcher->next)
        if (!strcmp(launcher->name, name)) launcher->call(y, x);
}

#define LAUNCHER(name) void name(float *, float *); Launcher named_##name(#name, name); void name(float *y, float *x)
#define CHECK(call) if ((call) != cudaSuccess) abort()

__constant__ float factor = 2;

template <class T> __global__ void scale(T *y, const T *x, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = factor * x[i];
}

__global__ void staged(float *y, const float *x) {
    extern __shared__ float far[];
    far[20000 + threadIdx.x] = 2 * x[127 - threadIdx.x];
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
    CHECK(cudaFreeAsync(workspace, stream));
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
    assert(properties.major == 8 && warp == 32 && attributes.ptxVersion == 80 && grid == 216 && block == 1024);
}

LAUNCHER(with_a_lasting_workspace) {
    static float *workspace;
    if (!workspace) CHECK(cudaMalloc(&workspace, 512));
    CHECK(cudaMemcpy(workspace, x, 512, cudaMemcpyDefault));
    scale<<<1, 128>>>(y, workspace, 128);
}

LAUNCHER(opts_in) {
    CHECK(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000));
    staged<<<1, 128, 90000>>>(y, x);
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

extern "C" int cudnnFind(int *count);
static int algorithms() {
    int count = 0;
    cudnnFind(&count);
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

LAUNCHER(leaks) {
    float *kept;
    CHECK(cudaMalloc(&kept, 512));
    scale<<<1, 128>>>(y, x, 128);
}

LAUNCHER(reads_its_argument) { scale<<<1, 128>>>(y, x, 128 + (x[3] > 100)); }

LAUNCHER(passes_on_what_nothing_wrote) {
    float *fresh;
    CHECK(cudaMalloc(&fresh, 512));
    CHECK(cudaMemcpy(y, fresh, 512, cudaMemcpyDeviceToDevice));
    CHECK(cudaFree(fresh));
}

LAUNCHER(launches_nothing) {}

LAUNCHER(multiplies_with_cublas) {
    cublasHandle_t blas;
    float two = 2;
    cublasCreate(&blas);
    cublasScopy(blas, 128, x, 1, y, 1);
    cublasSscal(blas, 128, &two, y, 1);
}

LAUNCHER(ignores_its_stream) { scale<<<1, 128>>>(y, x, 128); }
