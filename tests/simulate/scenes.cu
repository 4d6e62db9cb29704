// Small programs for test_runtime.py.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <initializer_list>

#include "scene.h"

constexpr int N = 32, BYTES = N * sizeof(int);
__constant__ int step = 1;
__device__ int total;
__managed__ int shared_total = 5;

__global__ void fill(int *y, int value) { y[threadIdx.x] = value; }
__global__ void add(int *y, const int *x) { y[threadIdx.x] += step * x[threadIdx.x]; }
__global__ void tally(int *sum) { atomicAdd(sum ? sum : &total, 1), atomicAdd(&shared_total, 1); }
__global__ void alternate(int *y, int first) { y[2 * threadIdx.x + first] = 1; }
__global__ void asserts(int value) { assert(value); }
__global__ void idle() {}

int *device(int value = 0) {
    int *memory;
    OK(cudaMalloc(&memory, BYTES));  // allocated
    fill<<<1, N>>>(memory, value);
    OK(cudaDeviceSynchronize());
    return memory;
}

int first_of(const int *memory) {
    int value;
    OK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

cudaStream_t stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t made;
    OK(cudaStreamCreateWithFlags(&made, flags));
    return made;
}

void order(cudaStream_t earlier, cudaStream_t later) {
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    OK(cudaEventRecord(event, earlier));
    OK(cudaStreamWaitEvent(later, event));
    OK(cudaEventDestroy(event));
}

SCENE(chain_of_events) {
    int *x = device(), *y = device();
    cudaStream_t a = stream(), b = stream(), c = stream();
    if (bug) order(a, b);
    fill<<<1, N, 0, a>>>(x, 3);
    if (!bug) order(a, b);
    order(b, c);
    add<<<1, N, 0, c>>>(y, x);  // chain_of_events
}

SCENE(default_stream) {
    int *x = device();
    cudaStream_t side = stream(bug ? cudaStreamNonBlocking : cudaStreamDefault);
    OK(cudaMemset(x, 0, BYTES));
    fill<<<1, N, 0, side>>>(x, 3);  // default_stream
}

SCENE(destroyed_stream) {
    int *x = device();
    cudaStream_t gone = stream();
    fill<<<1, N, 0, gone>>>(x, 1);
    if (!bug) OK(cudaStreamSynchronize(gone));
    OK(cudaStreamDestroy(gone));
    fill<<<1, N, 0, stream()>>>(x, 2);  // destroyed_stream
}

SCENE(interleaved_elements) {
    int *x = device();
    alternate<<<1, N / 2, 0, stream()>>>(x, 0);
    alternate<<<1, N / 2, 0, stream()>>>(x, !bug);  // interleaved_elements
}

SCENE(atomics_on_two_streams) {
    int *sum = device();
    tally<<<1, N, 0, stream()>>>(sum);
    if (bug) fill<<<1, 1, 0, stream()>>>(sum, 0);  // atomics_on_two_streams
    if (!bug) tally<<<1, N, 0, stream()>>>(sum);
}

SCENE(variable_on_two_streams) {
    int *x = device(), two = 2;
    cudaStream_t side = stream();
    add<<<1, N, 0, side>>>(x, x);
    OK(cudaMemcpyToSymbolAsync(step, &two, sizeof two, 0, cudaMemcpyDefault, bug ? stream() : side));  // variable_on_two_streams
}

SCENE(freed_on_another_stream) {
    int *x;
    cudaStream_t owner = stream(), user = stream();
    OK(cudaMallocAsync(&x, BYTES, owner));
    order(owner, user);
    fill<<<1, N, 0, user>>>(x, 1);
    if (!bug) order(user, owner);
    OK(cudaFreeAsync(x, owner));  // freed_on_another_stream
}

SCENE(pinned_read_early) {
    int *x = device(7), *pinned;
    OK(cudaMallocHost(&pinned, BYTES));
    OK(cudaMemcpyAsync(pinned, x, BYTES, cudaMemcpyDeviceToHost));
    if (!bug) OK(cudaStreamSynchronize(0));
    EXPECT(pinned[3] == 7);  // pinned_read_early
}

SCENE(pinned_reused_early) {
    int *x = device(), *pinned;
    OK(cudaMallocHost(&pinned, BYTES));
    OK(cudaMemcpyAsync(x, pinned, BYTES, cudaMemcpyHostToDevice));
    EXPECT(((volatile int *)pinned)[0] == 0);
    if (bug) pinned[0] = 1;  // pinned_reused_early
}

SCENE(managed_read_early) {
    int *managed;
    OK(cudaMallocManaged(&managed, BYTES));
    fill<<<1, N>>>(managed, 4);
    if (!bug) OK(cudaDeviceSynchronize());
    EXPECT(managed[0] == 4);  // managed_read_early
}

SCENE(managed_variable_read_early) {
    tally<<<1, N>>>(nullptr);
    if (!bug) OK(cudaDeviceSynchronize());
    EXPECT(shared_total == 5 + N);  // managed_variable_read_early
    GIVES(cudaErrorInvalidValue, cudaFree(&shared_total));
    OK(cudaDeviceReset());
    EXPECT(shared_total == 5);
}

SCENE(managed_counter) {
    int *counter;
    OK(cudaMallocManaged(&counter, sizeof *counter));
    tally<<<1, N>>>(counter);
    bug ? ++*counter : __sync_add_and_fetch(counter, 1);  // managed_counter
}

SCENE(branches_of_a_graph) {
    int *x = device(), *y = device();
    cudaStream_t origin = stream(), side = stream();
    cudaGraph_t graph;
    cudaGraphExec_t steps;
    OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    if (bug) order(origin, side);
    fill<<<1, N, 0, origin>>>(x, 2);
    if (!bug) order(origin, side);
    add<<<1, N, 0, side>>>(y, x);  // branches_of_a_graph
    order(side, origin);
    OK(cudaStreamEndCapture(origin, &graph));
    EXPECT(first_of(y) == 0);
    OK(cudaGraphInstantiate(&steps, graph, 0));
    OK(cudaGraphDestroy(graph));
    for (int i = 0; i < 3; i++) OK(cudaGraphLaunch(steps, i ? origin : side));
    OK(cudaStreamSynchronize(origin));
    EXPECT(first_of(y) == 6);
}

SCENE(host_reads_device_memory) {
    int *x = device(5);
    EXPECT((bug ? x[1] : first_of(x)) == 5);  // host_reads_device_memory
}

SCENE(copy_after_free) {
    int *x = device(), value;
    if (bug) OK(cudaFree(x));
    cudaMemcpy(&value, x, sizeof value, cudaMemcpyDeviceToHost);  // copy_after_free
}

SCENE(freed_twice) {
    int *x = device();
    OK(cudaFree(x));
    if (bug) GIVES(cudaErrorInvalidValue, cudaFree(x));  // freed_twice
}

SCENE(copies_too_much) {
    int *x = device(), values[N + 1];
    cudaMemcpy(values, x, BYTES + bug, cudaMemcpyDeviceToHost);  // copies_too_much
}

SCENE(copies_what_nothing_wrote) {
    int *x, *y = device(), values[N];
    OK(cudaMalloc(&x, BYTES));
    fill<<<1, bug ? N / 2 : N>>>(x, 1);
    OK(cudaMemcpy(y, x, BYTES, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(values, y, BYTES, cudaMemcpyDeviceToHost));  // copies_what_nothing_wrote
}

// ---- These have no fault to turn on.

SCENE(errors) {
    int *x = device(), *pinned, values[N];
    float time;
    cudaEvent_t start, end;
    cudaStream_t gone = stream();
    OK(cudaMallocHost(&pinned, BYTES));
    GIVES(cudaErrorInvalidValue, cudaFree(pinned));
    GIVES(cudaErrorInvalidValue, cudaGetLastError());
    GIVES(cudaSuccess, cudaGetLastError());
    GIVES(cudaErrorInvalidValue, cudaFreeHost(x));
    GIVES(cudaErrorInvalidValue, cudaFree(x + 1));
    GIVES(cudaErrorInvalidValue, cudaMemcpy(values, x, BYTES, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidPitchValue, cudaMemcpy2D(values, 4, x, 8, 8, 2, cudaMemcpyDeviceToHost));
    GIVES(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(values, values, 4));
    GIVES(cudaErrorMemoryAllocation, cudaMalloc(&x, 41ull << 30));
    GIVES(cudaErrorInvalidDevice, cudaSetDevice(1));
    GIVES(cudaErrorInvalidValue, cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 200 << 10));
    OK(cudaEventCreate(&start) || cudaEventCreate(&end) || cudaEventRecord(start));
    GIVES(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&time, start, end));
    OK(cudaStreamDestroy(gone));
    GIVES(cudaErrorInvalidResourceHandle, cudaStreamSynchronize(gone));
    GIVES(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel((void *)idle, 100000, 32, nullptr));
    idle<<<1, 32, 49 << 10>>>();
    GIVES(cudaErrorInvalidValue, cudaGetLastError());
    EXPECT(!strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"));
}

SCENE(errors_of_capture) {
    cudaStream_t origin = stream(cudaStreamDefault), side = stream();
    cudaGraph_t graph;
    int *x;
    GIVES(cudaErrorStreamCaptureUnsupported, cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    GIVES(cudaErrorStreamCaptureUnsupported, cudaMalloc(&x, 4));
    GIVES(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(origin, &graph));
    OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    order(origin, side);
    idle<<<1, 1, 0, side>>>();
    GIVES(cudaErrorStreamCaptureUnjoined, cudaStreamEndCapture(origin, &graph));
}

SCENE(pointers) {
    int *x = device(), *pinned, *managed, plain;
    cudaPointerAttributes is;
    OK(cudaMallocHost(&pinned, 4) || cudaMallocManaged(&managed, 4));
    EXPECT(!cudaPointerGetAttributes(&is, x + 1) && is.type == cudaMemoryTypeDevice && is.devicePointer == x + 1 && !is.hostPointer);
    EXPECT(!cudaPointerGetAttributes(&is, pinned) && is.type == cudaMemoryTypeHost && is.hostPointer == pinned);
    EXPECT(!cudaPointerGetAttributes(&is, managed) && is.type == cudaMemoryTypeManaged);
    EXPECT(!cudaPointerGetAttributes(&is, &plain) && is.type == cudaMemoryTypeUnregistered && !is.devicePointer);
}

SCENE(rows_and_variables) {
    char *rows, text[] = "abcdef", back[7] = {};
    size_t pitch;
    int counted;
    OK(cudaMallocPitch(&rows, &pitch, 3, 2));
    OK(cudaMemcpy2D(rows, pitch, text, 3, 3, 2, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(rows + 1, pitch, '-', 1, 2));
    OK(cudaMemcpy2D(back, 3, rows, pitch, 3, 2, cudaMemcpyDeviceToHost));
    EXPECT(!strcmp(back, "a-cd-f"));
    shared_total++;
    tally<<<1, N>>>(nullptr);
    OK(cudaMemcpyFromSymbol(&counted, total, sizeof counted));
    EXPECT(counted == N && shared_total == 6 + N);
}

// A system call fails on a closed page, so the part of pinned memory that no stream uses must stay open.
SCENE(reads_a_file_beside_a_copy) {
    int *x = device(), *pinned, ends[2];
    OK(cudaMallocHost(&pinned, 2 * BYTES) || pipe(ends));
    OK(cudaMemcpyAsync(pinned, x, BYTES, cudaMemcpyDeviceToHost));
    EXPECT(write(ends[1], "word", 4) == 4 && read(ends[0], pinned + N, 4) == 4);
}

SCENE(file_read_into_a_busy_buffer) {
    int *x = device(), *pinned;
    OK(cudaMallocHost(&pinned, BYTES));
    OK(cudaMemcpyAsync(x, pinned, BYTES, cudaMemcpyHostToDevice));
    if (!bug) OK(cudaDeviceSynchronize());
    FILE *file = fopen("/dev/zero", "r");
    setbuf(file, nullptr);
    EXPECT(fread(pinned, 1, BYTES, file) == BYTES);  // file_read_into_a_busy_buffer
}

SCENE(wrong_half_refilled) {
    int *x = device(), *halves;
    OK(cudaMallocHost(&halves, 2 * BYTES));
    OK(cudaMemcpyAsync(x, halves, BYTES, cudaMemcpyHostToDevice));
    for (int i = N; i < 2 * N; i++) ((volatile int *)halves)[i] = i;
    ((volatile int *)halves)[N - bug] = 1;  // wrong_half_refilled
    EXPECT(halves[2 * N - 1] == 2 * N - 1);
}

SCENE(managed_result_beside_its_input) {
    volatile int *both;
    OK(cudaMallocManaged((void **)&both, 2 * BYTES));
    both[0] = 7;
    fill<<<1, N>>>((int *)both + N, 4);
    EXPECT(both[0] == 7);
    if (!bug) OK(cudaDeviceSynchronize());
    EXPECT(both[N] == 4);  // managed_result_beside_its_input
}

SCENE(managed_never_written) {
    int *managed, *unused;
    OK(cudaMallocManaged(&managed, BYTES) || cudaMallocManaged(&unused, BYTES));  // managed_never_written
    int *x = device(1);
    if (!bug) memset(managed, 0, BYTES);
    add<<<1, N>>>(managed, x);
    OK(cudaDeviceSynchronize());
}

SCENE(overlapping_copy) {
    int *x = device();
    OK(cudaMemcpy(x, x + N / 2 - bug, BYTES / 2, cudaMemcpyDeviceToDevice));  // overlapping_copy
}

SCENE(forked_after_use) {
    int *x = device(), status;
    if (!fork()) _exit(cudaMemset(x, 0, BYTES));
    EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == cudaErrorInitializationError);
}

SCENE(host_function) {
    int *x = device(8), *pinned;
    OK(cudaMallocHost(&pinned, BYTES));
    OK(cudaMemcpyAsync(pinned, x, BYTES, cudaMemcpyDeviceToHost));
    OK(cudaLaunchHostFunc(0, [](void *values) { EXPECT(*(int *)values == 8); }, pinned));
}

SCENE(graph_frees_beside_a_fill) {
    cudaGraph_t graph;
    cudaGraphExec_t steps;
    cudaGraphNode_t made, filled, freed;
    cudaMemAllocNodeParams memory{};
    memory.bytesize = BYTES, memory.poolProps.allocType = cudaMemAllocationTypePinned, memory.poolProps.location.type = cudaMemLocationTypeDevice;
    OK(cudaGraphCreate(&graph, 0) || cudaGraphAddMemAllocNode(&made, graph, nullptr, 0, &memory));
    cudaMemsetParams zeros{memory.dptr, 0, 0, 1, BYTES, 1};
    OK(cudaGraphAddMemsetNode(&filled, graph, &made, 1, &zeros));
    OK(cudaGraphAddMemFreeNode(&freed, graph, bug ? &made : &filled, 1, memory.dptr));  // graph_frees_beside_a_fill
    OK(cudaGraphInstantiate(&steps, graph) || cudaGraphLaunch(steps, 0) || cudaGraphLaunch(steps, 0));
}

SCENE(graph_by_nodes_with_its_own_memory) {
    int *y = device(), *scratch, value = 5;
    void *arguments[] = {&y, &value};
    cudaKernelNodeParams kernel = {(void *)fill, 1, N, 0, arguments};
    cudaGraph_t graph, child;
    cudaGraphNode_t first, second;
    cudaGraphExec_t steps;
    cudaStream_t origin = stream();
    OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, BYTES, origin));
    fill<<<1, N, 0, origin>>>(scratch, 1);
    add<<<1, N, 0, origin>>>(y, scratch);
    OK(cudaFreeAsync(scratch, origin) || cudaStreamEndCapture(origin, &child) || cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &kernel));
    OK(cudaGraphAddChildGraphNode(&second, graph, &first, 1, child) || cudaGraphDestroy(child));
    OK(cudaGraphInstantiate(&steps, graph, 0) || cudaGraphLaunch(steps, 0));
    EXPECT(first_of(y) == 6);
    value = 10;
    OK(cudaGraphExecKernelNodeSetParams(steps, first, &kernel) || cudaGraphLaunch(steps, 0));
    EXPECT(first_of(y) == 11);
}

SCENE(driver) {
    const char *ptx =
        ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry put(.param .u64 to, .param .u32 value) {\n"
        ".reg .b64 %a; .reg .b32 %v;\nld.param.u64 %a, [to];\nld.param.u32 %v, [value];\nst.global.u32 [%a], %v;\nret;\n}\n";
    CUmodule module;
    CUfunction put;
    CUdeviceptr to;
    int value = 12, back;
    void *arguments[] = {&to, &value}, *found;
    OK(cuInit(0) || cuModuleLoadData(&module, ptx) || cuMemAlloc(&to, 4));
    GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction(&put, module, "absent"));
    OK(cuModuleGetFunction(&put, module, "put"));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(put, 1, 1, 1, 2048, 1, 1, 0, 0, arguments, nullptr));
    OK(cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr));
    OK(cudaGetDriverEntryPointByVersion("cuMemcpyDtoH", &found, 12000, cudaEnableDefault));
    EXPECT(!((decltype(&cuMemcpyDtoH))found)(&back, to, 4) && back == 12 && !cuModuleUnload(module));
}

SCENE(large_allocation) {
    int *x;
    OK(cudaMalloc(&x, 1 << 30));
    fill<<<1, N>>>(x + (1 << 27), 3);
    EXPECT(first_of(x + (1 << 27)) == 3);
    FILE *status = fopen("/proc/self/statm", "r");
    long size, resident;
    EXPECT(fscanf(status, "%ld %ld", &size, &resident) == 2 && resident * getpagesize() < 100 << 20);
}

// ---- Calls that repeat. Each launch is large enough to be remembered.

constexpr int BLOCKS = 256, MANY = BLOCKS * N;
#define I (blockIdx.x * N + threadIdx.x)
__global__ void copy_many(int *y, const int *x) { y[I] = step * x[I]; }
__global__ void count_many(int *y) { y[I] = min(y[I] + 1, 5); }
__global__ void print_many(int *y) { y[I] = 1; if (!I) printf("."); }

int *many(int byte) {
    int *memory;
    OK(cudaMalloc(&memory, MANY * sizeof(int)));
    if (byte >= 0) OK(cudaMemset(memory, byte, MANY * sizeof(int)));
    return memory;
}

SCENE(repeats_see_every_change) {
    int *x = many(0), *y = many(-1), two = 2, three = 3;
    auto copied = [&] {
        for (int i = 0; i < 3; i++) copy_many<<<BLOCKS, N>>>(y, x);
        return first_of(y + MANY - 1);
    };
    EXPECT(copied() == 0);
    OK(cudaMemcpy(x + MANY - 1, &two, sizeof two, cudaMemcpyHostToDevice));
    EXPECT(copied() == 2);
    OK(cudaMemset(y + MANY - 1, 1, 1));
    EXPECT(copied() == 2);
    OK(cudaMemcpyToSymbol(step, &three, sizeof three));
    EXPECT(copied() == 6);
    for (int i = 1; i < 9; i++) {
        count_many<<<BLOCKS, N>>>(x);
        EXPECT(first_of(x) == min(i, 5));
    }
}

SCENE(repeat_on_another_stream) {
    int *x = many(0), *y = many(0);
    cudaStream_t first = stream(), second = bug ? stream() : first;
    OK(cudaDeviceSynchronize());
    for (cudaStream_t each : {first, first, second}) copy_many<<<BLOCKS, N, 0, each>>>(y, x);  // repeat_on_another_stream
}

SCENE(repeat_after_free) {
    int *x = many(0), *y = many(0);
    for (int i = 0; i < 3; i++) copy_many<<<BLOCKS, N>>>(y, x);
    if (bug) OK(cudaFree(x));  // repeat_after_free
    copy_many<<<BLOCKS, N>>>(y, x);
}

// Unwritten memory has the same bytes as -1.
SCENE(repeat_on_unwritten_bytes) {
    int *x = many(0xff), *y = many(0);
    for (int i = 0; i < 3; i++) copy_many<<<BLOCKS, N>>>(y, x);
    OK(cudaMemcpy(x, many(bug ? -1 : 0xff), sizeof(int), cudaMemcpyDeviceToDevice));
    copy_many<<<BLOCKS, N>>>(y, x);
    int value;
    OK(cudaMemcpy(&value, y, sizeof value, cudaMemcpyDeviceToHost));  // repeat_on_unwritten_bytes
}

SCENE(repeats_print) {
    int *y = many(0);
    for (int i = 0; i < 4; i++) print_many<<<BLOCKS, N>>>(y);
}

// ---- The second argument makes the program ask what happened.

SCENE(bad_launch) {
    idle<<<1, 2048>>>();  // bad_launch
    if (bug) GIVES(cudaErrorInvalidConfiguration, cudaGetLastError());
}

SCENE(launch_on_a_destroyed_stream) {
    cudaStream_t gone = stream();
    OK(cudaStreamDestroy(gone));
    idle<<<1, 1, 0, gone>>>();  // launch_on_a_destroyed_stream
    if (bug) GIVES(cudaErrorInvalidResourceHandle, cudaGetLastError());
}

SCENE(failed_assert) {
    asserts<<<1, 1>>>(0);
    GIVES(cudaErrorAssert, cudaDeviceSynchronize());
    if (bug) puts(cudaGetErrorString(cudaFree(0)));
}

SCENE(lacking_call) {
    cudaIpcMemHandle_t handle;
    cudaIpcGetMemHandle(&handle, device());  // lacking_call
    cudaGetLastError();
}

SCENE(crash) {
    fill<<<1, N + 1>>>(device(), 1);
    *(volatile int *)nullptr = 1;
}

SCENE(tensor_map) {
    alignas(64) CUtensorMap map;
    cuuint64_t sizes[] = {8, 4}, strides[] = {bug ? 36u : 32u};
    cuuint32_t box[] = {8, 4}, steps[] = {1, 1};
    printf("%d", cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, device(), sizes, strides, box, steps, {}, {}, {}, {}));
}

SCENE(card) {
    cudaDeviceProp card;
    OK(cudaGetDeviceProperties(&card, 0));
    printf("%s, sm_%d%d, %zu", card.name, card.major, card.minor, card.sharedMemPerBlockOptin >> 10);
}
