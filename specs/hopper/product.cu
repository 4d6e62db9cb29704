// c = a @ b.T on an H100. TMA brings tiles into two stages, and one warpgroup multiplies them with wgmma.
#include <cudaTypedefs.h>
#include <cuda_fp16.h>

constexpr int ROWS = 64, COLUMNS = 16, DEPTH = 64, STAGES = 2;

struct alignas(1024) Stage {  // the pattern of the 128-byte swizzle repeats every 1,024 bytes
    half a[ROWS][DEPTH], b[COLUMNS][DEPTH];
};

__device__ unsigned shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void load_box(void* to, const CUtensorMap* map, int k, int row, uint64_t* full) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(shared(to)), "l"(map), "r"(k), "r"(row), "r"(shared(full)) : "memory");
}

__device__ void wait_for(uint64_t* full, int phase) {
    for (int done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(shared(full)), "r"(phase) : "memory");
}

// The start, 1,024 bytes from eight rows to the next, and the 128-byte swizzle.
__device__ uint64_t descriptor(const half* start) { return (shared(start) & 0x3ffff) >> 4 | 64ull << 32 | 1ull << 62; }

#define SUMS(s) "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]), "+f"(s[4]), "+f"(s[5]), "+f"(s[6]), "+f"(s[7])

// `pending` is how many products may still be running when a stage is refilled. Only 0 is right.
template <int pending>
__global__ void product(float* c, const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, int m,
                        int n, int steps) {
    __shared__ Stage stages[STAGES];
    __shared__ uint64_t full[STAGES];
    int top = blockIdx.y * ROWS, left = blockIdx.x * COLUMNS;
    auto fill = [&](int step) {
        if (threadIdx.x || step >= steps) return;
        int s = step % STAGES;
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(full + s)), "n"(sizeof(Stage)));
        load_box(stages[s].a, &a, step * DEPTH, top, full + s);
        load_box(stages[s].b, &b, step * DEPTH, left, full + s);
    };
    if (threadIdx.x < STAGES) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared(full + threadIdx.x)));
    asm volatile("fence.proxy.async;");
    __syncthreads();
    for (int step = 0; step < STAGES; step++) fill(step);

    float sums[8] = {};
    for (int step = 0; step < steps; step++) {
        Stage& stage = stages[step % STAGES];
        wait_for(full + step % STAGES, step / STAGES % 2);
        asm volatile("wgmma.fence.sync.aligned;" : SUMS(sums));
        for (int k = 0; k < DEPTH; k += 16)
            asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %9, 1, 1, 1, 0, 0;"
                         : SUMS(sums) : "l"(descriptor(&stage.a[0][k])), "l"(descriptor(&stage.b[0][k])));
        asm volatile("wgmma.commit_group.sync.aligned;");
        asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
        __syncthreads();
        fill(step + STAGES);
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS(sums));

    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    for (int i = 0; i < 8; i++) {
        int row = top + 16 * warp + lane / 4 + i / 2 % 2 * 8, column = left + i / 4 * 8 + lane % 4 * 2 + i % 2;
        if (row < m && column < n) c[row * n + column] = sums[i];
    }
}

// What lies outside the matrix is loaded as zeros, so its sizes need not be multiples of the tile's.
static CUtensorMap map_of(const half* matrix, cuuint64_t rows, cuuint64_t depth, cuuint32_t tile_rows) {
    PFN_cuTensorMapEncodeTiled_v12000 encode;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault);
    cuuint64_t sizes[] = {depth, rows}, stride = depth * sizeof(half);
    cuuint32_t box[] = {DEPTH, tile_rows}, steps[] = {1, 1};
    CUtensorMap map;
    encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, (void*)matrix, sizes, &stride, box, steps,
           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
           CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

void multiply(float* c, const half* a, const half* b, int m, int n, int k, int is_hasty, cudaStream_t stream) {
    dim3 grid((n + COLUMNS - 1) / COLUMNS, (m + ROWS - 1) / ROWS);
    auto kernel = is_hasty ? product<1> : product<0>;
    kernel<<<grid, 128, 0, stream>>>(c, map_of(a, m, k, ROWS), map_of(b, n, k, COLUMNS), m, n, (k + DEPTH - 1) / DEPTH);
}
