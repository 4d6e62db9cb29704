// y and x have 128 floats, for 2 blocks of 64 threads, and `fresh` is as large and has never been written. A kernel is
// right unless `bug` is set, and then its fault is on the lines that bear its name.
#define KERNEL(name) template <bool bug> __global__ void name(float *y, const float *x, float *fresh)
#define BOTH(name)                                                      \
    template __global__ void name<false>(float *, const float *, float *); \
    template __global__ void name<true>(float *, const float *, float *);
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(swallowed_by_max) {
    __shared__ float lowest[64];
    if (!bug || T < 60) lowest[T] = -1e30f;
    __syncthreads();
    y[I] = fmaxf(x[I], lowest[63 - T]);  // swallowed_by_max
}
BOTH(swallowed_by_max)

KERNEL(decides_a_branch) {
    if (!bug) fresh[I] = x[I];
    float seen = ((volatile float *)fresh)[I];  // decides_a_branch
    y[I] = x[I];
    if (seen == 12345) __trap();  // decides_a_branch
}
BOTH(decides_a_branch)

KERNEL(gives_an_address) {
    int order[8];
    for (int i = 0; i < 8; i++)
        if (!bug || i < gridDim.x) order[(i + T) % 8] = 0;
    int shift = order[(T + gridDim.x + 1) % 8] & 1;  // gives_an_address
    y[I] = x[I ^ shift];                             // gives_an_address
}
BOTH(gives_an_address)

KERNEL(register_never_set) {
    float sum;
    asm volatile("" : "=f"(sum));  // or the compiler may choose a value for it
    if (!bug) sum = 0;
#pragma unroll 1
    for (int i = 0; i < gridDim.x; i++) asm("add.f32 %0, %0, %1;" : "+f"(sum) : "f"(x[I] / 2));
    y[I] = sum;
}
BOTH(register_never_set)

KERNEL(absent_lane) {
    y[I] = x[I];
    if (bug && T % 32 >= 24) return;
    float zero = 0 * x[I];
    zero += __shfl_down_sync(~0u, zero, 16);  // absent_lane
    y[I] = x[I] + zero;                       // absent_lane
}
BOTH(absent_lane)

KERNEL(added_to_atomically) {
    if (!bug) fresh[I] = 0;
    atomicAdd(fresh + I, x[I]);  // added_to_atomically
    y[I] = fresh[I];             // added_to_atomically
}
BOTH(added_to_atomically)

KERNEL(through_the_maths_library) {
    float padding = fresh[I];  // through_the_maths_library
    fresh[I] = sinf(padding) + erff(padding) + pow((double)padding, 1.5) + (padding > 0 ? 1 : log1pf(padding));
    __syncthreads();
    y[I] = bug ? fresh[I] : x[I];  // through_the_maths_library
}
BOTH(through_the_maths_library)

KERNEL(skips_a_loop) {
    float chosen = 0;
    if (fresh[I] > 0)  // skips_a_loop
        for (int i = 0; i < T; i++) chosen += x[i];
    fresh[I] = chosen;
    __syncthreads();
    y[I] = x[I] + (bug ? fresh[I] : 0);  // skips_a_loop
}
BOTH(skips_a_loop)

KERNEL(set_bit_by_bit) {
    unsigned *word = (unsigned *)fresh + I, bits = __float_as_uint(x[I]);
    atomicOr(word, bits);  // set_bit_by_bit
    if (!bug) atomicAnd(word, bits);
    y[I] = fresh[I];  // set_bit_by_bit
}
BOTH(set_bit_by_bit)

// The value is loaded, computed with, shuffled and stored, and then a choice drops it.
KERNEL(dropped_by_a_select) {
    __shared__ volatile float kept[64];
    kept[T] = __shfl_xor_sync(~0u, 2 * fresh[I], 1);  // dropped_by_a_select
    float garbage = kept[T], chosen;
    asm("{.reg .pred p; setp.gt.u32 p, %3, 2; selp.f32 %0, %1, %2, p;}" : "=f"(chosen) : "f"(garbage), "f"(x[I]), "r"(gridDim.x + bug));
    y[I] = chosen;  // dropped_by_a_select
}
BOTH(dropped_by_a_select)

// Half of a word is set, and the other half is masked off.
KERNEL(half_of_a_word) {
    ((volatile unsigned short *)fresh)[2 * I] = 0;
    unsigned word = ((volatile unsigned *)fresh)[I];        // half_of_a_word
    y[I] = x[I] + ((word >> 1) & (bug ? 0x8000 : 0x7fff));  // half_of_a_word
}
BOTH(half_of_a_word)

KERNEL(outvoted) {
    bool mine = T % 32 ? ((volatile float *)fresh)[I] > 0 : !bug;  // outvoted
    y[I] = __any_sync(~0u, mine) ? x[I] : 0;                       // outvoted
}
BOTH(outvoted)

__device__ __noinline__ float passed_down(float value, int depth) { return depth ? passed_down(value, depth - 1) + 0 * value : value; }
KERNEL(through_calls) {
    y[I] = passed_down(bug ? fresh[I] : x[I], T % 4);  // through_calls
}
BOTH(through_calls)

struct Padded {
    double value;
    int count;
};
__global__ void fills_structs(Padded *y, int n) {
    if (T < n) y[T].value = 1, y[T].count = T;
}
__global__ void fills_floats(float *y, int n) {
    if (T < n) y[T] = 1;
}
__global__ void doubles(float *y, const float *x) { y[T] = 2 * x[T]; }
