// Each block reverses one row of 32 values through shared memory.
template <bool Waits> __global__ void reverse(float *y, const float *x) {
    __shared__ float row[32];
    int i = blockIdx.x * 32 + threadIdx.x;
    row[threadIdx.x] = x[i];
    if (Waits) __syncthreads();
    y[i] = row[31 - threadIdx.x];
}

// Each block adds the size of its row to one total. Blocks that happen to run in turn lose nothing without an atomic.
template <bool Atomic> __global__ void total(float *sum, const float *x) {
    float size = fabsf(x[blockIdx.x * 32 + threadIdx.x]);
    for (int offset = 16; offset > 0; offset /= 2) size += __shfl_xor_sync(0xffffffff, size, offset);
    if (threadIdx.x > 0) return;
    if (Atomic) atomicAdd(sum, size);
    else *sum += size;
}
