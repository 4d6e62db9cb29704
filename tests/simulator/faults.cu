// Each kernel has one fault, on the lines that bear its name. y and x have 128 floats, for 2 blocks of 64 threads.
#include <cuda_pipeline_primitives.h>

#define KERNEL(name) __global__ void name(float *y, float *x)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(reads_past_the_end) {
    y[I] = x[I + 1];  // reads_past_the_end
}

KERNEL(writes_before_the_start) {
    y[(int)I - 1] = 1;  // writes_before_the_start
}

KERNEL(far_into_another_buffer) {
    y[I + 256] = 1;  // far_into_another_buffer
}

KERNEL(wild_pointer) {
    *(volatile float *)8 = 1;  // wild_pointer
}

KERNEL(atomic_past_the_end) {
    atomicAdd(y + I + 1, 1);  // atomic_past_the_end
}

KERNEL(into_the_next_shared_array) {
    __shared__ float first[64], second[64];
    first[T] = second[T] = x[I];
    __syncthreads();
    y[I] = first[T + 1] + second[63 - T];  // into_the_next_shared_array
}

KERNEL(too_little_dynamic_memory) {
    extern __shared__ float staged[];
    staged[T] = x[I];  // too_little_dynamic_memory
}

KERNEL(local_array) {
    float kept[40];
    for (int i = 0; i < 40; i++) kept[i] = x[i];
    y[I] = kept[T];  // local_array
}

KERNEL(into_the_next_local_array) {
    float first[8], second[8];
    for (int i = 0; i < 8; i++) first[i] = x[i], second[i] = x[8 + i];
    y[I] = first[T % 9] + second[T % 5];  // into_the_next_local_array
}

KERNEL(into_the_local_array_before) {
    float first[8], second[8];
    for (int i = 0; i < 8; i++) first[i] = x[i], second[i] = x[8 + i];
    y[I] = first[T % 8] + second[(int)T % 5 - 1];  // into_the_local_array_before
}

KERNEL(misaligned_vector) {
    y[I] = ((volatile double *)(x + 1))[T % 8];  // misaligned_vector
}

KERNEL(misaligned_shared) {
    __shared__ float4 staged[65];
    *(float4 *)((float *)(staged + T) + gridDim.x) = {1, 2, 3, 4};  // misaligned_shared
    __syncthreads();
    if (x[0] == 1e30f) y[I] = staged[T].x;
}

KERNEL(read_before_the_barrier) {
    __shared__ float staged[64];
    staged[T] = 0;
    __syncthreads();
    staged[T] = x[I];       // read_before_the_barrier
    y[I] = staged[T ^ 32];  // read_before_the_barrier
}

KERNEL(written_while_still_read) {
    __shared__ float staged[64];
    float sum = 0;
    for (int round = 1; round <= gridDim.x; round++) {
        staged[T] = x[I] * round;  // written_while_still_read
        __syncthreads();
        sum += staged[T / 32 * 32 + T % 32 / 2];  // written_while_still_read
    }
    y[I] = sum;
}

KERNEL(chosen_by_another_warp) {
    __shared__ float first[2];
    if (T < 2) first[T] = 0;
    __syncthreads();
    if (T < 2) first[T] = x[I];     // chosen_by_another_warp
    y[I] = T == 40 ? first[0] : 0;  // chosen_by_another_warp
}

KERNEL(no_syncwarp) {
    __shared__ float staged[64];
    staged[T] = x[I];      // no_syncwarp
    y[I] = staged[T ^ 1];  // no_syncwarp
}

KERNEL(syncwarp_of_the_wrong_lanes) {
    __shared__ float staged[64];
    staged[T] = x[I];  // syncwarp_of_the_wrong_lanes
    __syncwarp(T & 16 ? 0xffff0000 : 0xffff);
    y[I] = staged[T ^ 16];  // syncwarp_of_the_wrong_lanes
}

KERNEL(lost_update_in_a_block) {
    y[blockIdx.x] += x[I];  // lost_update_in_a_block
}

KERNEL(lost_update_of_equal_values) {
    y[blockIdx.x] += 1;  // lost_update_of_equal_values
}

KERNEL(lost_update_across_blocks) {
    if (T == 0) *y += x[I];  // lost_update_across_blocks
}

KERNEL(lost_update_beside_an_atomic) {
    atomicAdd(y + 1, 1);
    __threadfence();
    if (T == 0) *y += x[I];  // lost_update_beside_an_atomic
}

__device__ unsigned tickets;

KERNEL(lost_update_after_a_ticket) {
    if (T) return;
    float mine = x[atomicAdd(&tickets, 1) % 2];
    *y += mine;  // lost_update_after_a_ticket
    __threadfence();
}

KERNEL(volatile_lost_update_before_a_ticket) {
    if (T) return;
    *(volatile float *)y += x[I];  // volatile_lost_update_before_a_ticket
    __threadfence();
    if (atomicInc(&tickets, 1) == 1) y[1] = 1;
}

KERNEL(no_barrier_before_a_swap_loop) {
    __shared__ float staged[64];
    staged[T] = 0;
    __syncthreads();
    staged[T] = x[I];                           // no_barrier_before_a_swap_loop
    int mine = __float_as_int(staged[T ^ 32]);  // no_barrier_before_a_swap_loop
    for (int seen = *(int *)y, assumed = ~seen; seen != assumed;)
        assumed = seen, seen = atomicCAS((int *)y, assumed, max(mine, assumed));
}

KERNEL(no_barrier_before_a_ticket) {
    __shared__ float staged[64];
    staged[T] = 0;
    __syncthreads();
    staged[T] = __ldcg(x + I);  // no_barrier_before_a_ticket
    y[I] = staged[T ^ 32];      // no_barrier_before_a_ticket
    __threadfence();
    if (T % 32 == 0 && atomicInc(&tickets, 3) == 3) x[I] = 1;
}

KERNEL(ticket_without_a_fence) {
    if (T) return;
    y[blockIdx.x] = x[I];                                          // ticket_without_a_fence
    if (atomicInc((unsigned *)y + 2, 1)) y[3] = y[1 - blockIdx.x];  // ticket_without_a_fence
}

KERNEL(volatile_lost_update) {
    if (I < 32) *(volatile float *)y += x[I];  // volatile_lost_update
}

KERNEL(shifted_in_place) {
    float next = x[min(I + 1, 127)];  // shifted_in_place
    __syncthreads();
    x[I] = next;  // shifted_in_place
}

KERNEL(zeroed_while_others_add) {
    if (I == 0) *y = 1;  // zeroed_while_others_add
    __syncthreads();
    atomicAdd(y, x[I]);  // zeroed_while_others_add
}

KERNEL(block_atomic_across_blocks) {
    atomicAdd_block(y, x[I]);  // block_atomic_across_blocks
}

KERNEL(byte_within_a_word) {
    if (I == 0) *(int *)y = 0x01010101;  // byte_within_a_word
    if (I == 70) ((char *)y)[2] = 7;     // byte_within_a_word
}

KERNEL(different_barriers) {
    if (T < 32) {
        y[I] = 1;
        __syncthreads();  // different_barriers
        x[I] = 2;
    } else {
        __syncthreads();  // different_barriers
        y[I] = x[I];
    }
}

KERNEL(shuffle_that_waits_for_a_barrier) {
    float value = x[I];
    if (T % 2) value = __shfl_xor_sync(~0u, value, 2);  // shuffle_that_waits_for_a_barrier
    __syncthreads();                                    // shuffle_that_waits_for_a_barrier
    y[I] = value;
}

KERNEL(flag_that_nobody_sets) {
    while (*(volatile float *)y == 0) {}  // flag_that_nobody_sets
}

KERNEL(refilled_with_the_same_values) {
    __shared__ volatile float staged[64];
    float sum = 0;
    for (int round = 0; round < gridDim.x; round++) {
        staged[T] = 1;  // refilled_with_the_same_values
        __syncthreads();
        sum += staged[63 - T];  // refilled_with_the_same_values
    }
    y[I] = sum;
}

KERNEL(flag_read_with_no_acquire) {
    if (T) return;
    if (blockIdx.x) x[0] = 5, __threadfence(), atomicExch(y + 1, 1);  // flag_read_with_no_acquire
    if (blockIdx.x) return;
    while (*(volatile float *)(y + 1) == 0) {}
    asm volatile("" ::: "memory");
    y[0] = x[0];  // flag_read_with_no_acquire
}

KERNEL(left_out_of_its_own_mask) {
    __syncwarp(0xffff);  // left_out_of_its_own_mask
}

KERNEL(atomic_on_local_memory) {
    float kept[8] = {};
    float *volatile either = gridDim.x == 2 ? kept : y;
    y[I] = atomicAdd(either + T % 8, 1);  // atomic_on_local_memory
}

KERNEL(misplaced_by_its_neighbour) {
    __shared__ volatile float scale;
    __shared__ float tile[68];
    if (T == 0) scale = 1;
    tile[T] = x[I];
    __syncthreads();
    y[I] = *(volatile double *)(tile + T / 2 * 2) * scale;  // misplaced_by_its_neighbour
}

KERNEL(freed_on_the_device) {
    volatile float *kept = (float *)malloc(4);
    free((void *)kept);
    *kept = 1;  // freed_on_the_device
}

KERNEL(unwritten_shared) {
    __shared__ float staged[64];
    if (T < 60) staged[T] = x[I];
    __syncthreads();
    y[I] = staged[T];  // unwritten_shared
}

KERNEL(copy_not_waited_for) {
    __shared__ float staged[2][64];
    for (int stage = 0; stage < 2; stage++) {
        __pipeline_memcpy_async(&staged[stage][T], &x[I], 4);  // copy_not_waited_for
        __pipeline_commit();
    }
    __pipeline_wait_prior(1);
    y[I] = staged[T >= 60][T];  // copy_not_waited_for
}

KERNEL(read_only_load_of_a_new_value) {
    x[I] = y[I];  // read_only_load_of_a_new_value
    __syncthreads();
    y[I] = __ldg(x + (I ^ 32));  // read_only_load_of_a_new_value
}

KERNEL(condition_reset_too_early) {
    __shared__ volatile int changed;
    do {
        if (T == 0) changed = 0;  // condition_reset_too_early
        __syncthreads();
        if (T == 40 && y[I]++ < 0) changed = 1;
        __syncthreads();
        if (y[I]++ > 9) return;
    } while (!changed);  // condition_reset_too_early
}

KERNEL(verdict_read_too_early) {
    __shared__ volatile int verdict;
    if (T == 0) verdict = 0;
    __syncthreads();
    if (T == 63) verdict = 1;  // verdict_read_too_early
    if (verdict) y[I] = 1;  // verdict_read_too_early
}

KERNEL(data_read_on_the_line_of_its_flag) {
    volatile float *box = y;
    if (I == 0) box[1] = 4, box[0] = 1;  // data_read_on_the_line_of_its_flag
    if (I == 64) { while (box[0] == 0) {} x[0] = box[1]; }  // data_read_on_the_line_of_its_flag
}

KERNEL(flag_in_a_register) {
    if (I == 5) while (*y == 0) {}  // flag_in_a_register
}

KERNEL(relies_on_lockstep) {
    __shared__ volatile float sums[96];
    sums[T] = x[I];
    if (T < 32) sums[T + 64] = 0;
    __syncthreads();
    if (T < 32)
        for (int step = 32; step; step /= 2) sums[T] += sums[T + step];  // relies_on_lockstep
    if (T == 0) y[blockIdx.x] = sums[0];
}
