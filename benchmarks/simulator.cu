constexpr int TILE = 16;

// c = a b, for square matrices whose side is a multiple of TILE.
__global__ void tiled_product(float *c, const float *a, const float *b, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

// Each element is read and then written, which is the most that the race check must remember of one thread.
__global__ void scale_in_place(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }
