__device__ float warp_sum(float value) {
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(0xffffffff, value, offset);
    return value;
}

// One warp for each row.
template <class T>
__global__ void layer_norm(T *y, float *mean, float *rstd, const T *x, const T *w, const T *b, int cols) {
    x += (size_t)blockIdx.x * cols;
    y += (size_t)blockIdx.x * cols;
    float sum = 0, squares = 0;
    for (int i = threadIdx.x; i < cols; i += 32) sum += (float)x[i];
    float m = warp_sum(sum) / cols;
    for (int i = threadIdx.x; i < cols; i += 32) squares += ((float)x[i] - m) * ((float)x[i] - m);
    float r = rsqrtf(warp_sum(squares) / cols + 1e-5f);
    for (int i = threadIdx.x; i < cols; i += 32) y[i] = (T)(((float)x[i] - m) * r * (float)w[i] + (float)b[i]);
    if (threadIdx.x == 0) {
        mean[blockIdx.x] = m;
        rstd[blockIdx.x] = r;
    }
}
