// The runtime's and the driver's calls that copy and fill.
#include "code.h"
#include "copies.h"
#include "device.h"

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy, void *to, const void *from, size_t size, cudaMemcpyKind kind) {
    copy_now(flat_copy(to, from, size, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyAsync, void *to, const void *from, size_t size, cudaMemcpyKind kind,
                cudaStream_t stream) {
    copy_on(stream, flat_copy(to, from, size, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy2D, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                size_t width, size_t height, cudaMemcpyKind kind) {
    copy_now(copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy2DAsync, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    copy_on(stream, copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy3D, const cudaMemcpy3DParms *copy) { copy_now(copy_of(copy)); }
SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpy3DAsync, const cudaMemcpy3DParms *copy, cudaStream_t stream) {
    copy_on(stream, copy_of(copy));
}

SERVE(RUNTIME, WORK, cudaMemcpyPeerAsync, void *to, int to_device, const void *from, int from_device, size_t size,
      cudaStream_t stream) {
    check_device(to_device | from_device);
    copy_on(stream, flat_copy(to, from, size, cudaMemcpyDeviceToDevice));
}

SERVE(RUNTIME, WORK, cudaMemcpyPeer, void *to, int to_device, const void *from, int from_device, size_t size) {
    serve_cudaMemcpyPeerAsync(to, to_device, from, from_device, size, nullptr);
}

// ---- Variables

static void *inside_variable(const void *symbol, size_t offset, cudaMemcpyKind kind, cudaMemcpyKind with_host) {
    check_direction(kind, with_host);
    const Allocation &variable = variable_of(symbol);
    demand(offset <= variable.size, "its offset is past the end of the variable");
    return (void *)(variable.address + offset);
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyToSymbol, const void *symbol, const void *from, size_t size, size_t offset,
                cudaMemcpyKind kind) {
    serve_cudaMemcpy(inside_variable(symbol, offset, kind, cudaMemcpyHostToDevice), from, size, kind);
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyToSymbolAsync, const void *symbol, const void *from, size_t size,
                size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
    serve_cudaMemcpyAsync(inside_variable(symbol, offset, kind, cudaMemcpyHostToDevice), from, size, kind, stream);
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyFromSymbol, void *to, const void *symbol, size_t size, size_t offset,
                cudaMemcpyKind kind) {
    serve_cudaMemcpy(to, inside_variable(symbol, offset, kind, cudaMemcpyDeviceToHost), size, kind);
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemcpyFromSymbolAsync, void *to, const void *symbol, size_t size, size_t offset,
                cudaMemcpyKind kind, cudaStream_t stream) {
    serve_cudaMemcpyAsync(to, inside_variable(symbol, offset, kind, cudaMemcpyDeviceToHost), size, kind, stream);
}

SERVE(RUNTIME, WORK, cudaGetSymbolAddress, void **address, const void *symbol) {
    give(address, variable_of(symbol).address);
}
SERVE(RUNTIME, WORK, cudaGetSymbolSize, size_t *size, const void *symbol) { give(size, variable_of(symbol).size); }

// ---- The driver's copies

template <cudaMemcpyKind KIND>
static void serve_driver_copy(void *to, const void *from, size_t size) {
    serve_cudaMemcpy(to, from, size, KIND);
}

template <cudaMemcpyKind KIND>
static void serve_driver_copy_on(void *to, const void *from, size_t size, cudaStream_t stream) {
    serve_cudaMemcpyAsync(to, from, size, KIND, stream);
}

SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpy, driver_copy<cudaMemcpyDefault>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpyHtoD_v2, driver_copy<cudaMemcpyHostToDevice>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpyDtoH_v2, driver_copy<cudaMemcpyDeviceToHost>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpyDtoD_v2, driver_copy<cudaMemcpyDeviceToDevice>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpyAsync, driver_copy_on<cudaMemcpyDefault>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpyHtoDAsync_v2, driver_copy_on<cudaMemcpyHostToDevice>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpyDtoHAsync_v2, driver_copy_on<cudaMemcpyDeviceToHost>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpyDtoDAsync_v2, driver_copy_on<cudaMemcpyDeviceToDevice>)

SERVE_ON_STREAM(DRIVER, WORK, cuMemcpy2D_v2, const CUDA_MEMCPY2D *copy) { copy_now(copy_of(copy)); }
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemcpy2DUnaligned_v2, cuMemcpy2D_v2)
SERVE_ON_STREAM(DRIVER, WORK, cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D *copy, cudaStream_t stream) {
    copy_on(stream, copy_of(copy));
}

SERVE_ON_STREAM(DRIVER, WORK, cuMemcpy3D_v2, const CUDA_MEMCPY3D *copy) { copy_now(copy_of(copy)); }
SERVE_ON_STREAM(DRIVER, WORK, cuMemcpy3DAsync_v2, const CUDA_MEMCPY3D *copy, cudaStream_t stream) {
    copy_on(stream, copy_of(copy));
}

// ---- Fills. The runtime's take an `int` for a byte, which is passed as a byte is.

template <class T>
static void serve_fill_rows(uint64_t to, size_t pitch, T value, size_t width, size_t height) {
    fill_now({{to, pitch}, {width, height, 1}, value, sizeof value});
}

template <class T>
static void serve_fill_rows_on(uint64_t to, size_t pitch, T value, size_t width, size_t height, cudaStream_t stream) {
    stream_of(stream).submit(fill_task({{to, pitch}, {width, height, 1}, value, sizeof value}));
}

template <class T>
static void serve_fill(uint64_t to, T value, size_t count) {
    serve_fill_rows(to, 0, value, count, 1);
}

template <class T>
static void serve_fill_on(uint64_t to, T value, size_t count, cudaStream_t stream) {
    serve_fill_rows_on(to, 0, value, count, 1, stream);
}

SERVE_ON_STREAM_AS(RUNTIME, WORK, cudaMemset, fill<uint8_t>)
SERVE_ON_STREAM_AS(RUNTIME, WORK, cudaMemsetAsync, fill_on<uint8_t>)
SERVE_ON_STREAM_AS(RUNTIME, WORK, cudaMemset2D, fill_rows<uint8_t>)
SERVE_ON_STREAM_AS(RUNTIME, WORK, cudaMemset2DAsync, fill_rows_on<uint8_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD8_v2, fill<uint8_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD16_v2, fill<uint16_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD32_v2, fill<uint32_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD8Async, fill_on<uint8_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD16Async, fill_on<uint16_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD32Async, fill_on<uint32_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD2D8_v2, fill_rows<uint8_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD2D16_v2, fill_rows<uint16_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD2D32_v2, fill_rows<uint32_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD2D8Async, fill_rows_on<uint8_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD2D16Async, fill_rows_on<uint16_t>)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemsetD2D32Async, fill_rows_on<uint32_t>)

static Fill fill_of(cudaPitchedPtr to, int value, cudaExtent extent) {
    return {{(uint64_t)to.ptr, to.pitch, to.pitch * to.ysize}, extent, (uint8_t)value};
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemset3D, cudaPitchedPtr to, int value, cudaExtent extent) {
    fill_now(fill_of(to, value, extent));
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMemset3DAsync, cudaPitchedPtr to, int value, cudaExtent extent,
                cudaStream_t stream) {
    stream_of(stream).submit(fill_task(fill_of(to, value, extent)));
}
