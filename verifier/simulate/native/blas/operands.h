// The matrices of a cuBLAS call: their checks, and their values on the host.
#pragma once
#define VERIFIER_WITHOUT_HALVES // which take seconds to compile
#include "../../include/cublas/cublasLt.h"
#include "../repeats.h"
#include "../streams.h"

// Values on the host, column after column. A double holds any element exactly.
struct HostMatrix {
    HostMatrix(int64_t rows, int64_t columns) : rows(rows), columns(columns), values(rows * columns) {}
    double &operator()(int64_t row, int64_t column) { return values[column * rows + row]; }
    double operator()(int64_t row, int64_t column) const { return values[column * rows + row]; }

    int64_t rows, columns;
    std::vector<double> values;
};

// A matrix in device memory. Steps are in elements.
struct Operand {
    // As BLAS gives them. These fail for a leading dimension that is too small.
    static Operand matrix(const char *name, const void *address, cudaDataType type, int64_t rows, int64_t columns,
                          int64_t leading, cublasOperation_t operation = CUBLAS_OP_N);
    static Operand vector(const char *name, const void *address, cudaDataType type, int64_t count, int64_t step);

    Operand transposed() const;
    Operand moved_by(int64_t elements) const;
    void add_to(Recipe &recipe) const { recipe.add(address, type, rows, columns, row_step, column_step); }
    // Each checks the bounds, and takes its place in the stream's order.
    HostMatrix read(Step &step) const;
    void write(Step &step, const HostMatrix &matrix) const;

    const char *name;
    uint64_t address;
    cudaDataType type;
    int64_t rows, columns, row_step, column_step;
};

// `alpha` or `beta`: read at once from the host, or from the device when the call runs.
struct Scalar {
    Scalar(const char *name, const void *address, cudaDataType type, bool is_on_device);
    double read(Step &step) const { return on_device ? on_device->read(step).values[0] : value; }
    void add_to(Recipe &recipe) const { recipe.add(value, on_device ? on_device->address : 0); }

    double value = 0;
    std::optional<Operand> on_device;
};

size_t element_bytes(cudaDataType type);
// To the nearest value of that type, as a store would round it.
double rounded_to(cudaDataType type, double value);
void store_element(cudaDataType type, double value, void *to);

// Submits a call's work, and counts it.
void submit_library_call(cudaStream_t stream, std::function<void(Step &)> work);
// The same for a product, which is not worked out again where that could change nothing.
void submit_product(cudaStream_t stream, Recipe recipe, std::function<void(Step &)> work);
