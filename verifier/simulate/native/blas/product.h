// The product that all of cuBLAS's come to: alpha * A * B + beta * C.
#pragma once
#include "operands.h"

// How the factors are rounded, and in what their products are added. The last three add as the card's tensor cores do,
// since programs often hold their own kernels to cuBLAS's bits.
enum class Precision { DOUBLE, SINGLE, TF32, HALF_FACTORS, BFLOAT_FACTORS, HALF_SUMS };

// The card's tensor cores decide whether a fast type has any effect.
Precision precision_of(cublasComputeType_t compute, cudaDataType factors);
// Of `alpha` and `beta`.
cudaDataType scalar_type_of(cublasComputeType_t compute, bool is_complex = false);

HostMatrix multiplied(const HostMatrix &a, const HostMatrix &b, Precision precision);
// Makes `sum` alpha * sum + beta * addend. As in BLAS, a `beta` of 0 reads nothing.
void scale_and_add(HostMatrix &sum, Number alpha, Number beta, const Operand &addend, Step &step);
