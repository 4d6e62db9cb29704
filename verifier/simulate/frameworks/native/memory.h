// The memory behind simulated CUDA tensors.
#pragma once
#include <c10/core/Storage.h>
#include <cuda_runtime_api.h>

#define EXPORTED extern "C" __attribute__((visibility("default")))

namespace bridge {

inline const c10::Device GPU(c10::kCUDA, 0);

// New device storage that starts with these bytes of the host's, or with zeros
// if there are none.
c10::Storage storage_holding(const void *bytes, size_t size);

// Makes a storage at least this large. What it held stays as initialised as it
// was.
void grow(const c10::Storage &storage, size_t size);

inline bool is_pinned(const void *address) {
    cudaPointerAttributes attributes;
    return address && !cudaPointerGetAttributes(&attributes, address) && attributes.type == cudaMemoryTypeHost;
}

inline bool is_captured(cudaStream_t stream) {
    cudaStreamCaptureStatus status;
    return !cudaStreamIsCapturing(stream, &status) && status != cudaStreamCaptureStatusNone;
}

void install_allocators();

} // namespace bridge
