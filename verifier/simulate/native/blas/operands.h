// The matrices of a cuBLAS call: their checks, and their values on the host.
#pragma once
#define VERIFIER_WITHOUT_HALVES // which take seconds to compile
#include <complex>

#include "../../include/cublas/cublasLt.h"
#include "../repeats.h"
#include "../streams.h"

using Number = std::complex<double>;

// Values on the host, column after column. A double holds any real element, or either part of one, exactly.
struct HostMatrix {
    HostMatrix(int64_t rows, int64_t columns, bool is_complex = false)
        : rows(rows), columns(columns), values(rows * columns), imaginary(is_complex ? rows * columns : 0) {}
    bool is_complex() const { return !imaginary.empty(); }
    // The real part.
    double &operator()(int64_t row, int64_t column) { return values[column * rows + row]; }
    double operator()(int64_t row, int64_t column) const { return values[column * rows + row]; }

    Number at(size_t index) const { return {values[index], is_complex() ? imaginary[index] : 0}; }
    Number at(int64_t row, int64_t column) const { return at(column * rows + row); }
    void set(size_t index, Number value) {
        values[index] = value.real();
        if (is_complex()) imaginary[index] = value.imag();
    }
    void set(int64_t row, int64_t column, Number value) { set(column * rows + row, value); }

    int64_t rows, columns;
    std::vector<double> values, imaginary;
};

// A matrix in device memory. Steps are in elements.
struct Operand {
    // As BLAS gives them. These fail for a leading dimension that is too small.
    static Operand matrix(const char *name, const void *address, cudaDataType type, int64_t rows, int64_t columns,
                          int64_t leading, cublasOperation_t operation = CUBLAS_OP_N);
    static Operand vector(const char *name, const void *address, cudaDataType type, int64_t count, int64_t step);

    Operand transposed() const;
    Operand conjugated() const;
    Operand moved_by(int64_t elements) const;
    // Of a square matrix. The rest is neither read nor written: it reads as zeros, and a unit diagonal as ones.
    Operand only(cublasFillMode_t triangle, cublasDiagType_t diagonal = CUBLAS_DIAG_NON_UNIT) const;
    Operand under(cublasOperation_t operation) const;
    HostMatrix zeros() const;
    void add_to(Recipe &recipe) const {
        recipe.add(address, type, rows, columns, row_step, column_step, triangle, has_unit_diagonal, is_conjugated);
    }
    // Each checks the bounds, and takes its place in the stream's order.
    HostMatrix read(Step &step) const;
    void write(Step &step, const HostMatrix &matrix) const;

    const char *name;
    uint64_t address;
    cudaDataType type;
    int64_t rows, columns, row_step, column_step;
    cublasFillMode_t triangle = CUBLAS_FILL_MODE_FULL;
    bool has_unit_diagonal = false, is_conjugated = false;
};

// `alpha` or `beta`: read at once from the host, or from the device when the call runs.
struct Scalar {
    Scalar(const char *name, const void *address, cudaDataType type, bool is_on_device);
    Number read(Step &step) const { return on_device ? on_device->read(step).at(0) : value; }
    void add_to(Recipe &recipe) const { recipe.add(value.real(), value.imag(), on_device ? on_device->address : 0); }

    Number value;
    std::optional<Operand> on_device;
};

// The type itself, unless it is complex.
constexpr cudaDataType real_part_of(cudaDataType type) {
    return type == CUDA_C_32F ? CUDA_R_32F : type == CUDA_C_64F ? CUDA_R_64F : type;
}
constexpr bool is_complex(cudaDataType type) { return real_part_of(type) != type; }
size_t element_bytes(cudaDataType type);
// To the nearest value of that type.
void store_number(cudaDataType type, Number value, void *to);

// Submits a call's work, and counts it.
void submit_library_call(cudaStream_t stream, std::function<void(Step &)> work);
// The same for a product, which is not worked out again where that could change nothing.
void submit_product(cudaStream_t stream, Recipe recipe, std::function<void(Step &)> work);
