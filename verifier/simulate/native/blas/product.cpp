#include "product.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "../device.h"

Precision precision_of(cublasComputeType_t compute, cudaDataType factors) {
    if (scalar_type_of(compute) == CUDA_R_64F || scalar_type_of(compute) == CUDA_R_32I) return Precision::DOUBLE;
    if (compute == CUBLAS_COMPUTE_16F_PEDANTIC || compute == CUBLAS_COMPUTE_32F_PEDANTIC) return Precision::SINGLE;
    if (factors == CUDA_R_16F) return compute == CUBLAS_COMPUTE_16F ? Precision::HALF_SUMS : Precision::HALF_FACTORS;
    if (factors == CUDA_R_16BF && card().sm >= 80) return Precision::BFLOAT_FACTORS;
    if (real_part_of(factors) != CUDA_R_32F) return Precision::SINGLE;
    if (compute == CUBLAS_COMPUTE_32F_FAST_16F) return Precision::HALF_FACTORS;
    if (compute == CUBLAS_COMPUTE_32F_FAST_16BF && card().sm >= 80) return Precision::BFLOAT_FACTORS;
    return compute == CUBLAS_COMPUTE_32F_FAST_TF32 && card().sm >= 80 ? Precision::TF32 : Precision::SINGLE;
}

cudaDataType scalar_type_of(cublasComputeType_t compute, bool is_complex) {
    if (is_complex) return scalar_type_of(compute) == CUDA_R_64F ? CUDA_C_64F : CUDA_C_32F;
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return CUDA_R_16F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return CUDA_R_64F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: return CUDA_R_32I;
    default: demand(compute >= CUBLAS_COMPUTE_32F, "its compute type is no cublasComputeType_t"); return CUDA_R_32F;
    }
}

static inline double as_factor(double value, Precision precision) {
    if (precision != Precision::TF32 || value != value) return value;
    float single = value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    bits = (bits + 0x1000) & ~0x1fffu;
    memcpy(&single, &bits, sizeof bits);
    return single;
}

// A tile of the result is two vectors high and this wide, which fills the registers of AVX2.
constexpr int64_t TILE_COLUMNS = 6, VECTOR_BYTES = 32;
constexpr int64_t COLUMNS_OF_A_JOB = 16 * TILE_COLUMNS;

#ifdef __x86_64__
#define FOR_THIS_PROCESSOR __attribute__((target_clones("avx2", "default")))
#else
#define FOR_THIS_PROCESSOR
#endif

// Each sum is taken in the order of k, with no fused multiply-add, so every processor gives the same bits.
template <class T>
__attribute__((always_inline)) static inline void sum_tile(const T *a, const T *b, int64_t depth, T *tile) {
    typedef T Vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T))));
    Vector sums[2 * TILE_COLUMNS] = {};
    for (const Vector *column = (const Vector *)a; depth--; column += 2, b += TILE_COLUMNS) {
#pragma GCC unroll 6
        for (int j = 0; j < TILE_COLUMNS; j++) {
            sums[2 * j] += column[0] * b[j];
            sums[2 * j + 1] += column[1] * b[j];
        }
    }
    memcpy(tile, sums, sizeof sums);
}

FOR_THIS_PROCESSOR static void multiply_tile(const float *a, const float *b, int64_t depth, float *tile) {
    sum_tile(a, b, depth, tile);
}
FOR_THIS_PROCESSOR static void multiply_tile(const double *a, const double *b, int64_t depth, double *tile) {
    sum_tile(a, b, depth, tile);
}

static int64_t rounded_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

// Panels of `width` lines, in each of which the values for one k lie together.
template <class T, class Value>
static std::vector<T> packed(int64_t lines, int64_t depth, int64_t width, Value value) {
    std::vector<T> panels(rounded_up(lines, width) * depth);
    for (int64_t first = 0; first < lines; first += width)
        for (int64_t k = 0; k < depth; k++)
            for (int64_t i = 0; i < std::min(width, lines - first); i++)
                panels[first * depth + k * width + i] = value(first + i, k);
    return panels;
}

static void in_parallel(int64_t jobs, bool is_worth_threads, const std::function<void(int64_t)> &job) {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    std::atomic<int64_t> next = 0;
    auto work = [&] {
        for (int64_t taken; (taken = next++) < jobs;) job(taken);
    };
    std::vector<std::thread> helpers;
    for (int64_t i = 1; is_worth_threads && i < std::min<int64_t>(CPU_COUNT(&cores), jobs); i++)
        helpers.emplace_back(work);
    work();
    for (std::thread &helper : helpers) helper.join();
}

template <class T>
static HostMatrix multiplied_in(const HostMatrix &a, const HostMatrix &b, Precision precision) {
    constexpr int64_t TILE_ROWS = 2 * VECTOR_BYTES / sizeof(T);
    int64_t depth = a.columns;
    auto left =
        packed<T>(a.rows, depth, TILE_ROWS, [&](int64_t row, int64_t k) { return as_factor(a(row, k), precision); });
    auto right = packed<T>(b.columns, depth, TILE_COLUMNS,
                           [&](int64_t column, int64_t k) { return as_factor(b(k, column), precision); });
    HostMatrix product(a.rows, b.columns);
    int64_t jobs = (b.columns + COLUMNS_OF_A_JOB - 1) / COLUMNS_OF_A_JOB;
    in_parallel(jobs, a.rows * b.columns * depth > 1 << 24, [&](int64_t job) {
        T tile[TILE_COLUMNS][TILE_ROWS];
        int64_t end = std::min((job + 1) * COLUMNS_OF_A_JOB, b.columns);
        for (int64_t top = 0; top < a.rows; top += TILE_ROWS) {
            for (int64_t first = job * COLUMNS_OF_A_JOB; first < end; first += TILE_COLUMNS) {
                multiply_tile(left.data() + top * depth, right.data() + first * depth, depth, tile[0]);
                for (int64_t j = 0; j < std::min(TILE_COLUMNS, end - first); j++)
                    std::copy_n(tile[j], std::min(TILE_ROWS, a.rows - top), &product(top, first + j));
            }
        }
    });
    return product;
}

static HostMatrix multiplied_on_tensor_cores(const HostMatrix &a, const HostMatrix &b, Precision precision) {
    bool is_bfloat = precision == Precision::BFLOAT_FACTORS;
    auto bits_of = [&](double value) {
        uint16_t bits;
        store_number(is_bfloat ? CUDA_R_16BF : CUDA_R_16F, value, &bits);
        return bits;
    };
    int64_t depth = rounded_up(a.columns, SIM_STRIP_DEPTH_UNIT);
    int64_t width = std::clamp<int64_t>(rounded_up(b.columns, 16), 16, COLUMNS_OF_A_JOB);
    auto left = packed<uint32_t>(a.rows, depth, SIM_STRIP_ROWS,
                                 [&](int64_t row, int64_t k) { return k < a.columns ? bits_of(a(row, k)) : 0; });
    auto right = packed<uint32_t>(b.columns, depth, width,
                                  [&](int64_t column, int64_t k) { return k < b.rows ? bits_of(b(k, column)) : 0; });
    HostMatrix product(a.rows, b.columns);
    uint32_t sm = card().sm;
    in_parallel(rounded_up(b.columns, width) / width, a.rows * b.columns * depth > 1 << 22, [&](int64_t job) {
        float sums[COLUMNS_OF_A_JOB][SIM_STRIP_ROWS];
        for (int64_t top = 0, first = job * width; top < a.rows; top += SIM_STRIP_ROWS) {
            SimStrip strip{sm,
                           is_bfloat,
                           precision == Precision::HALF_SUMS,
                           (uint32_t)width,
                           (uint64_t)depth,
                           left.data() + top * depth,
                           right.data() + first * depth};
            sim_multiply_strip(&strip, sums[0]);
            for (int64_t j = 0; j < std::min(width, b.columns - first); j++)
                std::copy_n(sums[j], std::min<int64_t>(SIM_STRIP_ROWS, a.rows - top), &product(top, first + j));
        }
    });
    return product;
}

static HostMatrix real_parts_multiplied(const HostMatrix &a, const HostMatrix &b, Precision precision) {
    if (precision >= Precision::HALF_FACTORS) return multiplied_on_tensor_cores(a, b, precision);
    return precision == Precision::DOUBLE ? multiplied_in<double>(a, b, precision)
                                          : multiplied_in<float>(a, b, precision);
}

static HostMatrix imaginary_part_of(const HostMatrix &matrix) {
    HostMatrix part(matrix.rows, matrix.columns);
    if (matrix.is_complex()) part.values = matrix.imaginary;
    return part;
}

HostMatrix multiplied(const HostMatrix &a, const HostMatrix &b, Precision precision) {
    HostMatrix product = real_parts_multiplied(a, b, precision);
    if (!a.is_complex() && !b.is_complex()) return product;
    HostMatrix of_a = imaginary_part_of(a), of_b = imaginary_part_of(b);
    HostMatrix both = real_parts_multiplied(of_a, of_b, precision), first = real_parts_multiplied(of_a, b, precision);
    product.imaginary = real_parts_multiplied(a, of_b, precision).values;
    for (size_t i = 0; i < product.values.size(); i++)
        product.values[i] -= both.values[i], product.imaginary[i] += first.values[i];
    return product;
}

// A real factor makes no NaN of an infinite part.
static inline Number times(Number factor, Number value) {
    return factor.imag() ? factor * value : factor.real() * value;
}

void scale_and_add(HostMatrix &sum, Number alpha, Number beta, const Operand &addend, Step &step) {
    if (is_complex(addend.type)) sum.imaginary.resize(sum.values.size());
    for (size_t i = 0; i < sum.values.size(); i++) sum.set(i, alpha == 0.0 ? 0 : times(alpha, sum.at(i)));
    if (beta == 0.0) return;
    HostMatrix other = addend.read(step);
    for (size_t i = 0; i < sum.values.size(); i++) sum.set(i, sum.at(i) + times(beta, other.at(i)));
}
