// The runtime's and the driver's calls on CUDA arrays. copies.cpp has the copies that take a struct.
#include "arrays.h"

SERVE_DIRECTLY(cudaChannelFormatDesc, cudaCreateChannelDesc, int x, int y, int z, int w, cudaChannelFormatKind kind) {
    return {x, y, z, w, kind};
}

static void make_array(void **result, TexelFormat format, cudaExtent extent, unsigned flags) {
    give(result, nullptr);
    refuse_during_capture();
    *result = (void *)arrays.add(std::make_shared<Array>(format, extent, flags));
}

SERVE(RUNTIME, WORK, cudaMalloc3DArray, void **result, const cudaChannelFormatDesc *format, cudaExtent extent,
      unsigned flags) {
    make_array(result, TexelFormat(format), extent, flags);
}

SERVE(RUNTIME, WORK, cudaMallocArray, void **result, const cudaChannelFormatDesc *format, size_t width, size_t height,
      unsigned flags) {
    make_array(result, TexelFormat(format), {width, height, 0}, flags);
}

SERVE(DRIVER, WORK, cuArrayCreate_v2, void **result, const CUDA_ARRAY_DESCRIPTOR *given) {
    demand(given, "its descriptor is null");
    make_array(result, {given->Format, given->NumChannels}, {given->Width, given->Height, 0}, 0);
}

// The driver's flags have the runtime's values.
SERVE(DRIVER, WORK, cuArray3DCreate_v2, void **result, const CUDA_ARRAY3D_DESCRIPTOR *given) {
    demand(given, "its descriptor is null");
    make_array(result, {given->Format, given->NumChannels}, {given->Width, given->Height, given->Depth}, given->Flags);
}

SERVE(RUNTIME, WORK, cudaFreeArray, void *array) {
    if (!array) return;
    refuse_during_capture();
    Allocation *allocation = live_allocation_at((void *)arrays[array].address);
    arrays.remove(array);
    wait_for_device();
    if (allocation) release(*allocation, current_site()); // unless a reset has freed it
}
SERVE_AS(DRIVER, WORK, cuArrayDestroy, cudaFreeArray)

SERVE(RUNTIME, QUERY, cudaArrayGetInfo, cudaChannelFormatDesc *format, cudaExtent *extent, unsigned *flags,
      void *array) {
    give_if_asked(format, arrays[array].format.description());
    give_if_asked(extent, arrays[array].extent);
    give_if_asked(flags, arrays[array].flags);
}

SERVE(RUNTIME, QUERY, cudaGetChannelDesc, cudaChannelFormatDesc *format, void *array) {
    give(format, arrays[array].format.description());
}

// ---- Copies of rows. Widths and x are in bytes.

static Copy rows_to_array(void *to, size_t x, size_t y, Pitched from, size_t width, size_t height,
                          cudaMemcpyKind kind) {
    check_direction(kind, cudaMemcpyHostToDevice);
    return {arrays[to].box({x, y, 0}, {width, height, 1}), from, {width, height, 1}, kind};
}

static Copy rows_from_array(Pitched to, void *from, size_t x, size_t y, size_t width, size_t height,
                            cudaMemcpyKind kind) {
    check_direction(kind, cudaMemcpyDeviceToHost);
    return {to, arrays[from].box({x, y, 0}, {width, height, 1}), {width, height, 1}, kind};
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy2DToArray, void *to, size_t x, size_t y, uint64_t from, size_t pitch,
                size_t width, size_t height, cudaMemcpyKind kind) {
    copy_now(rows_to_array(to, x, y, {from, pitch}, width, height, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy2DToArrayAsync, void *to, size_t x, size_t y, uint64_t from, size_t pitch,
                size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    copy_on(stream, rows_to_array(to, x, y, {from, pitch}, width, height, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy2DFromArray, uint64_t to, size_t pitch, void *from, size_t x, size_t y,
                size_t width, size_t height, cudaMemcpyKind kind) {
    copy_now(rows_from_array({to, pitch}, from, x, y, width, height, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy2DFromArrayAsync, uint64_t to, size_t pitch, void *from, size_t x, size_t y,
                size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    copy_on(stream, rows_from_array({to, pitch}, from, x, y, width, height, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy2DArrayToArray, void *to, size_t to_x, size_t to_y, void *from, size_t x,
                size_t y, size_t width, size_t height, cudaMemcpyKind kind) {
    check_direction(kind, cudaMemcpyDeviceToDevice);
    copy_now(rows_from_array(arrays[to].box({to_x, to_y, 0}, {width, height, 1}), from, x, y, width, height, kind));
}

// ---- Copies of bytes in a row

static Copy bytes_to_array(void *to, size_t x, size_t y, const void *from, size_t size, cudaMemcpyKind kind) {
    check_direction(kind, cudaMemcpyHostToDevice);
    return flat_copy(arrays[to].run(x, y, size), from, size, kind);
}

static Copy bytes_from_array(void *to, void *from, size_t x, size_t y, size_t size, cudaMemcpyKind kind) {
    check_direction(kind, cudaMemcpyDeviceToHost);
    return flat_copy(to, arrays[from].run(x, y, size), size, kind);
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyToArray, void *to, size_t x, size_t y, const void *from, size_t size,
                cudaMemcpyKind kind) {
    copy_now(bytes_to_array(to, x, y, from, size, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyToArrayAsync, void *to, size_t x, size_t y, const void *from, size_t size,
                cudaMemcpyKind kind, cudaStream_t stream) {
    copy_on(stream, bytes_to_array(to, x, y, from, size, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyFromArray, void *to, void *from, size_t x, size_t y, size_t size,
                cudaMemcpyKind kind) {
    copy_now(bytes_from_array(to, from, x, y, size, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyFromArrayAsync, void *to, void *from, size_t x, size_t y, size_t size,
                cudaMemcpyKind kind, cudaStream_t stream) {
    copy_on(stream, bytes_from_array(to, from, x, y, size, kind));
}

SERVE_ON_STREAM(DRIVER, WORK, cuMemcpyHtoA_v2, void *to, size_t x, const void *from, size_t size) {
    copy_now(bytes_to_array(to, x, 0, from, size, cudaMemcpyHostToDevice));
}

SERVE_ON_STREAM(DRIVER, WORK, cuMemcpyAtoH_v2, void *to, void *from, size_t x, size_t size) {
    copy_now(bytes_from_array(to, from, x, 0, size, cudaMemcpyDeviceToHost));
}
