// Copying and filling memory.
#pragma once
#include "streams.h"

// One side of a copy. Pitches are in bytes.
struct Pitched {
    uint64_t address;
    size_t pitch = 0, slice_pitch = 0;
};

struct Copy {
    Pitched to, from;
    cudaExtent extent; // its width is in bytes
    cudaMemcpyKind kind;
};

Copy flat_copy(void *to, const void *from, size_t size, cudaMemcpyKind kind);
Copy copy_of_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                  cudaMemcpyKind kind);
Copy copy_of(const cudaMemcpy3DParms *parameters);
Copy copy_of(const CUDA_MEMCPY3D *parameters);
Copy copy_of(const CUDA_MEMCPY2D *parameters);
// For a copy with a side that can only be on the device. `with_host` is its kind if the other is the host's.
void check_direction(cudaMemcpyKind kind, cudaMemcpyKind with_host);

Task copy_task(const Copy &copy);
// As cudaMemcpy does: on the default stream, and the host waits unless both sides are on the device.
void copy_now(const Copy &copy);
// As cudaMemcpyAsync does: the host waits only where ordinary memory of its own is written.
void copy_on(const void *stream, const Copy &copy);

struct Fill {
    Pitched to;
    cudaExtent extent; // its width is in elements
    uint32_t value;
    uint32_t element_size = 1;
};

Task fill_task(const Fill &fill);
void fill_now(const Fill &fill);
