// y = 2x, right and wrong.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdio.h>

#define KERNEL(name) __global__ void name(float *y, float *x, int n)
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(good) { if (I < n) y[I] = 2 * x[I]; }
KERNEL(unwritten_tail) { if (I < n / 32 * 32) y[I] = 2 * x[I]; }
KERNEL(no_mask) { y[I] = 2 * x[I]; }
KERNEL(clobbers) { if (I < n) y[I] = x[I] *= 2; }
KERNEL(illegal_access) { *(volatile float *)8 = n; }
KERNEL(hangs) { while (*(volatile float *)x != 1e30f) {} }

// Every thread adds into y[0] with no atomic, so nearly all the additions are lost.
KERNEL(race) { if (I < n) *(volatile float *)y += fabsf(x[I]); }

KERNEL(big_shared) {
    extern __shared__ float staged[];
    if (I < n) y[I] = staged[20000 + threadIdx.x] = 2 * x[I];
}

template <class T> static __global__ void scale(T *y, const T *__restrict__ x, T factor, size_t n) {
    if (I < n) y[I] = factor * x[I];
}

void launch(float *y, float *x, int n, cudaStream_t stream) { good<<<(n + 255) / 256, 256, 0, stream>>>(y, x, n); }
void launch_plain(float *y, float *x, int n) { launch(y, x, n, 0); }
void wrong_stream(float *y, float *x, int n, cudaStream_t) { launch(y, x, n, 0); }
void bad_launch(float *y, float *x, int n) { good<<<1, 4096>>>(y, x, n); }

int main() { printf("host code is no obstacle\n"); }
