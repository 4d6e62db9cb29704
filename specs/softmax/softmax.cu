#include <math.h>

// Combines one value from each thread of the block. blockDim.x is a power of two, up to 1024.
template <class Combine> __device__ float block_reduce(float value, Combine combine) {
    __shared__ float partial[1024];
    __syncthreads();
    partial[threadIdx.x] = value;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
    }
    __syncthreads();
    return partial[0];
}

// One block for each row.
__global__ void softmax_rows(float *y, const float *x, int cols) {
    x += (size_t)blockIdx.x * cols;
    y += (size_t)blockIdx.x * cols;
    float peak = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) peak = fmaxf(peak, x[i]);
    peak = block_reduce(peak, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += expf(x[i] - peak);
    sum = block_reduce(sum, [](float a, float b) { return a + b; });
    for (int i = threadIdx.x; i < cols; i += blockDim.x) y[i] = expf(x[i] - peak) / sum;
}
