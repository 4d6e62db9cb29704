// Correct kernels that use the toolkit's libraries. Those that take (y, x) map 256 floats to 256, in 2 blocks of 128.
#include <assert.h>
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cuda_awbarrier_primitives.h>
#include <cuda_bf16.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>
#include <stdio.h>

namespace cg = cooperative_groups;
using namespace nvcuda;

#define KERNEL(name) __global__ void name(float *y, const float *x)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(library_functions) { y[I] = expf(x[I]) + sinf(1e6f * x[I]) + log1pf(fabsf(x[I])) + (float)cos((double)x[I]); }

KERNEL(packed_halves) {
    __nv_bfloat162 pair = __floats2bfloat162_rn(x[I], 2);
    y[I] = __low2float(pair * __lowhigh2highlow(pair)) + __half2float(__habs(__float2half(x[I])));
}

KERNEL(sorted) {
    using Sort = cub::BlockRadixSort<float, 128, 1>;
    __shared__ Sort::TempStorage storage;
    float keys[1] = {x[I]};
    Sort(storage).Sort(keys);
    y[I] = keys[0];
}

KERNEL(sorted_by_merging) {
    using Sort = cub::BlockMergeSort<float, 128, 1>;
    __shared__ Sort::TempStorage storage;
    float keys[1] = {x[I]};
    Sort(storage).Sort(keys, [](float a, float b) { return a < b; });
    y[I] = keys[0];
}

KERNEL(sums_of_8) { y[I] = cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), x[I], cg::plus<float>()); }

KERNEL(sums_of_positives) { y[I] = x[I] > 0 ? cg::reduce(cg::coalesced_threads(), x[I], cg::plus<float>()) : 0; }

KERNEL(sums_of_64) { y[I] = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), x[I], cg::plus<float>()); }

KERNEL(reversed_by_group_copy) {
    extern __shared__ float staged[];
    cg::memcpy_async(cg::this_thread_block(), staged, x + blockIdx.x * 128, 128 * sizeof(float));
    cg::wait(cg::this_thread_block());
    y[I] = staged[127 - T];
}

KERNEL(reversed_by_mbarrier) {
    __shared__ float staged[128];
    __shared__ __mbarrier_t filled;
    if (T == 0) __mbarrier_init(&filled, 128);
    __syncthreads();
    __pipeline_memcpy_async(&staged[T], &x[I], 4);
    __pipeline_arrive_on(&filled);
    __mbarrier_token_t token = __mbarrier_arrive(&filled);
    while (!__mbarrier_test_wait(&filled, token)) {}
    y[I] = staged[127 - T];
}

KERNEL(reversed_by_named_barriers) {
    __shared__ float staged[128];
    if (T < 64) {
        staged[T] = x[I], staged[T + 64] = x[I + 64];
        asm volatile("bar.arrive 1, 128;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 128;" ::: "memory");
        y[I] = staged[127 - T], y[I - 64] = staged[191 - T];
    }
}

KERNEL(swapped_within_half_warps) {
    __shared__ float staged[128];
    staged[T] = x[I];
    __syncwarp(T & 16 ? 0xffff0000 : 0xffff);
    y[I] = staged[T ^ 1];
}

KERNEL(barrier_after_exits) {
    __shared__ float staged[128];
    staged[T] = x[I];
    if (T >= 40) return;
    __syncthreads();
    for (int i = T; i < 128; i += 40) y[blockIdx.x * 128 + i] = staged[127 - i];
}

// The compiler loads `first` in every thread, and then chooses.
KERNEL(used_only_by_its_writer) {
    __shared__ float first[2];
    if (T < 2) first[T] = x[I];
    __syncwarp();
    float value = x[I];
    if (T == 0) value += 2 * first[0] + first[1];
    y[I] = value;
    __syncwarp();
    if (T < 32 && first[1] == 1e30f) y[I] = 0;
}

// The compiler lifts the loads of both scalars out of the loop and its branch, into every thread.
__device__ float OFFSET;
KERNEL(lifted_out_of_a_loop) {
    __shared__ float first;
    if (T == 0) first = x[I];
    if (I == 0) OFFSET = 1;
    __syncwarp();
    float sum = 0;
    for (int i = 0; i < gridDim.x; i++) {
        if (T == 0) sum += first;
        if (I == 0) sum += OFFSET;
    }
    y[I] = sum;
}

KERNEL(equal_stores) {
    __shared__ volatile int blocks;
    blocks = gridDim.x;
    y[I] = x[I] * blocks;
}

KERNEL(counted_positives) { y[I] = __syncthreads_count(x[I] > 0) + 1000 * __syncthreads_or(T == 77) + __syncthreads_and(T != 5); }

KERNEL(maximum_by_compare_and_swap) {
    int *top = (int *)y + T % 2, seen = *top, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(top, assumed, __float_as_int(fmaxf(x[I], __int_as_float(assumed))));
    } while (seen != assumed);
}

__constant__ float WEIGHTS[4] = {1, -2, 3.5f, 4};
KERNEL(tables) {
    float multiples[50];
    for (int i = 0; i < 50; i++) multiples[i] = x[I] * i;
    y[I] = multiples[T % 50] * WEIGHTS[T % 4];
}

__device__ __noinline__ float sum_between(const float *begin, const float *end) {
    float sum = 0;
    while (end > begin) sum += *--end;
    return sum;
}
KERNEL(several_local_arrays) {
    float once[8], twice[8];
    struct { int count; float thrice[3]; } record;
    for (int i = 0; i < 8; i++) once[i] = x[I], twice[i] = 2 * x[I], record.thrice[i % 3] = 3 * x[I];
    y[I] = (T % 2 ? once : twice)[T % 8] + sum_between(once + 6, once + 8) + sum_between(record.thrice, record.thrice + 3);
}

__device__ float SEVEN = 7;
KERNEL(pointers_from_anywhere) {
    __shared__ const float *volatile sent[128];
    sent[T] = x + I;
    const float *either = T % 2 ? y + I : x + I, *or_global = T % 2 ? &SEVEN : x + I;
    const float *or_loaded = T % 2 ? sent[T] : y + I;
    const float *or_shuffled = (const float *)__shfl_sync(~0u, (size_t)(x + I), T % 32);
    y[I] = *either + *or_global + *or_loaded + *(T % 2 ? y + I : or_shuffled);
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL(recursion) { y[I] = fibonacci(T % 12); }

struct Shape {
    __device__ virtual float area(float side) const = 0;
};
struct Square : Shape {
    __device__ float area(float side) const override { return side * side; }
};
struct Triangle : Shape {
    __device__ float area(float side) const override { return side * side / 2; }
};
__device__ __noinline__ float2 measured(const Shape &shape, float2 sides) { return {shape.area(sides.x), sides.y}; }
KERNEL(virtual_calls) {
    Square square;
    Triangle triangle;
    float2 result = measured(T % 2 ? (Shape &)square : triangle, {x[I], 1});
    y[I] = result.x + result.y;
}

KERNEL(heap) {
    volatile float *kept = (float *)malloc(8);
    kept[1] = x[I];
    y[I] = kept[1];
    free((void *)kept);
}

// c += a b, where b is column-major.
template <int M, int N, int K, class In, class Stored, class Out> __device__ void product(Out *c, const Stored *a, const Stored *b) {
    wmma::fragment<wmma::matrix_a, M, N, K, In, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, M, N, K, In, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, M, N, K, Out> sum;
    wmma::load_matrix_sync(left, a, K);
    wmma::load_matrix_sync(right, b, K);
    wmma::load_matrix_sync(sum, c, N, wmma::mem_row_major);
    wmma::mma_sync(sum, left, right, sum);
    wmma::store_matrix_sync(c, sum, N, wmma::mem_row_major);
}
__global__ void wmma_f16(float *c, half *a, half *b) { product<16, 16, 16, half>(c, a, b); }
__global__ void wmma_f16_f16(half *c, half *a, half *b) { product<32, 8, 16, half>(c, a, b); }
__global__ void wmma_bf16(float *c, nv_bfloat16 *a, nv_bfloat16 *b) { product<8, 32, 16, nv_bfloat16>(c, a, b); }
__global__ void wmma_tf32(float *c, float *a, float *b) { product<16, 16, 8, wmma::precision::tf32>(c, a, b); }
__global__ void wmma_s8(int *c, signed char *a, signed char *b) { product<16, 16, 16, signed char>(c, a, b); }
__global__ void wmma_f64(double *c, double *a, double *b) { product<8, 8, 4, double>(c, a, b); }

__device__ int calls = 10;
__global__ void count_calls(int *y) { *y = ++calls; }

struct Settings {
    char flag;
    double scale;
    short offsets[3];
};
__global__ void by_value(double *y, Settings settings) { y[T] = settings.flag + settings.scale * settings.offsets[T]; }

__global__ void prints(float *) { printf("%d|%5.2f|%s|%c|%llx|%-4u|%%|%e\n", T - 1, 2.5, "téxt", 'z', 1ull << 40, 7, 1e-3); }

__global__ void asserts(float *) {
    assert(T != 37);  // asserts
}

__global__ void traps(float *) {
    if (T == 3) __trap();  // traps
}

__device__ __noinline__ int bottomless(volatile int *n) { return *n ? bottomless(n) ^ *n : 0; }
__global__ void overflows(int *n) { *n = bottomless(n); }

// Each of these leans on fences and atomics.

__device__ int lock, finished;
__device__ float partial[2];

KERNEL(sum_under_a_lock) {
    while (atomicCAS(&lock, 0, 1)) {}
    __threadfence();
    *y += x[I];
    __threadfence();
    atomicExch(&lock, 0);
}

KERNEL(sum_under_a_lock_of_the_block) {
    if (T == 0) while (atomicCAS(&lock, 0, 1)) {}
    __threadfence();
    __syncthreads();
    if (T == 127) for (int i = 0; i < 128; i++) *y += x[I - i];
    __threadfence();
    __syncthreads();
    if (T == 0) *(volatile int *)&lock = 0;
}

KERNEL(sum_after_a_relayed_flag) {
    __shared__ int seen;
    atomicAdd(partial, x[I]);
    __threadfence();
    __syncthreads();
    if (T == 0) atomicAdd(&finished, 1);
    do {
        __syncthreads();
        if (T == 0) seen = *(volatile decltype(finished) *)&finished;
        __syncthreads();
    } while (seen < 2);
    if (I == 0) *y = *(volatile float *)partial;
}

KERNEL(sum_by_the_last_block) {
    if (T) return;
    float sum = 0;
    for (int i = 0; i < 128; i++) sum += x[I + i];
    partial[blockIdx.x] = sum;
    __threadfence();
    if (atomicAdd(&finished, 1) == 0) return;
    *y = __ldcg(partial) + __ldcg(partial + 1);
    finished = 0;
}

KERNEL(sum_after_a_grid_barrier) {
    atomicAdd(partial, x[I]);
    cg::this_grid().sync();
    *y = *partial;
}
