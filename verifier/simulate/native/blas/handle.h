// What the files of cuBLAS's calls share.
#pragma once
#include "product.h"

struct BlasHandle {
    cudaStream_t stream = nullptr;
    cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
    cublasMath_t math = CUBLAS_DEFAULT_MATH;

    Scalar scalar(const char *name, const void *address, cudaDataType type) const {
        return {name, address, type, pointer_mode == CUBLAS_POINTER_MODE_DEVICE};
    }
};
extern Handles<BlasHandle> &blas_handles;

// One operand of each product in a batch: a stride apart, or each at an address from a table on the device.
struct Batch {
    Operand first;
    int64_t stride = 0;
    bool is_table = false;

    Operand member(int index, Step &step) const {
        if (!is_table) return first.moved_by(index * stride);
        // As two halves, since a double does not hold every address.
        HostMatrix halves =
            Operand::vector("its table of addresses", (const void **)first.address + index, CUDA_R_32I, 2, 1)
                .read(step);
        Operand found = first;
        found.address = (uint64_t)(uint32_t)(int32_t)halves.values[1] << 32 | (uint32_t)(int32_t)halves.values[0];
        return found;
    }
};

// Serves a routine's S, D, C and Z forms, as cublasSgemm_v2 is one of gemm_v2's. `body` is a template on the type.
#define SERVE_REAL(routine, body)                            \
    SERVE_AS(BLAS, WORK, cublasS##routine, body<CUDA_R_32F>) \
    SERVE_AS(BLAS, WORK, cublasD##routine, body<CUDA_R_64F>)
#define SERVE_COMPLEX(routine, body)                         \
    SERVE_AS(BLAS, WORK, cublasC##routine, body<CUDA_C_32F>) \
    SERVE_AS(BLAS, WORK, cublasZ##routine, body<CUDA_C_64F>)
#define SERVE_ALL_TYPES(routine, body) SERVE_REAL(routine, body) SERVE_COMPLEX(routine, body)
