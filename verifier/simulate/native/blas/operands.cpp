#include "operands.h"

#include <algorithm>
#include <cmath>
#include <cstring>

// A floating-point format that is narrower than float.
struct NarrowFormat {
    int exponent_bits, fraction_bits;
    bool has_infinity;

    int bias() const { return (1 << (exponent_bits - 1)) - 1; }
    uint32_t sign_bit() const { return 1u << (exponent_bits + fraction_bits); }
    uint32_t infinity() const { return sign_bit() - (1u << fraction_bits); }
    uint32_t largest() const { return has_infinity ? infinity() - 1 : sign_bit() - 2; }

    double decoded(uint32_t bits) const {
        uint32_t magnitude = bits & (sign_bit() - 1), exponent = magnitude >> fraction_bits;
        uint32_t significand = magnitude % (1u << fraction_bits) + (exponent ? 1u << fraction_bits : 0);
        double value = std::ldexp(significand, std::max<int>(exponent, 1) - bias() - fraction_bits);
        if (magnitude > largest()) value = has_infinity && magnitude == infinity() ? INFINITY : NAN;
        return bits & sign_bit() ? -value : value;
    }

    // Ties go to even. The 8-bit formats saturate, as cuBLASLt's results do.
    uint32_t encoded(double value) const {
        if (std::isnan(value)) return sign_bit() - 1;
        double size = std::min(std::fabs(value), 1e39);
        int exponent = size ? std::max(std::ilogb(size), 1 - bias()) : 1 - bias();
        uint64_t magnitude = ((uint64_t)(exponent + bias() - 1) << fraction_bits) +
                             std::llrint(std::ldexp(size, fraction_bits - exponent));
        magnitude = std::min<uint64_t>(magnitude, sign_bit() > 0x80 ? infinity() : largest());
        return magnitude | (std::signbit(value) ? sign_bit() : 0);
    }
};

constexpr NarrowFormat HALF{5, 10, true}, BFLOAT{8, 7, true}, E4M3{4, 3, false}, E5M2{5, 2, true};

size_t element_bytes(cudaDataType type) {
    switch (type) {
    case CUDA_C_64F: return 16;
    case CUDA_C_32F:
    case CUDA_R_64F: return 8;
    case CUDA_R_32F:
    case CUDA_R_32I: return 4;
    case CUDA_R_16F:
    case CUDA_R_16BF: return 2;
    case CUDA_R_8I:
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2: return 1;
    default: lack("cuBLAS on packed numbers or narrow complex ones, in " + current_call->title());
    }
}

static std::vector<double> all_values_of(NarrowFormat format) {
    std::vector<double> values(2 * format.sign_bit());
    for (uint32_t bits = 0; bits < values.size(); bits++) values[bits] = format.decoded(bits);
    return values;
}

template <const NarrowFormat &FORMAT>
static double looked_up(uint32_t bits) {
    static LASTING(values, std::vector<double>)(all_values_of(FORMAT));
    return values[bits];
}

static inline double load_element(cudaDataType type, const void *from) {
    switch (type) {
    case CUDA_R_64F: return *(const double *)from;
    case CUDA_R_32F: return *(const float *)from;
    case CUDA_R_32I: return *(const int32_t *)from;
    case CUDA_R_8I: return *(const int8_t *)from;
    case CUDA_R_16F: return looked_up<HALF>(*(const uint16_t *)from);
    case CUDA_R_16BF: return looked_up<BFLOAT>(*(const uint16_t *)from);
    case CUDA_R_8F_E4M3: return looked_up<E4M3>(*(const uint8_t *)from);
    default: return looked_up<E5M2>(*(const uint8_t *)from);
    }
}

static void store_element(cudaDataType type, double value, void *to) {
    switch (type) {
    case CUDA_R_64F: *(double *)to = value; break;
    case CUDA_R_32F: *(float *)to = value; break;
    case CUDA_R_32I: *(int32_t *)to = std::llrint(value); break;
    case CUDA_R_8I: *(int8_t *)to = std::llrint(std::clamp(value, -128.0, 127.0)); break;
    case CUDA_R_16F: *(uint16_t *)to = HALF.encoded(value); break;
    case CUDA_R_16BF: *(uint16_t *)to = BFLOAT.encoded(value); break;
    case CUDA_R_8F_E4M3: *(uint8_t *)to = E4M3.encoded(value); break;
    default: *(uint8_t *)to = E5M2.encoded(value);
    }
}

static inline Number load_number(cudaDataType type, const void *from) {
    if (type == CUDA_C_32F) return *(const std::complex<float> *)from;
    return type == CUDA_C_64F ? *(const Number *)from : load_element(type, from);
}

void store_number(cudaDataType type, Number value, void *to) {
    if (type == CUDA_C_32F)
        *(std::complex<float> *)to = value;
    else if (type == CUDA_C_64F)
        *(Number *)to = value;
    else
        store_element(type, value.real(), to);
}

Operand Operand::matrix(const char *name, const void *address, cudaDataType type, int64_t rows, int64_t columns,
                        int64_t leading, cublasOperation_t operation) {
    demand(rows >= 0 && columns >= 0, "a size is negative");
    if (operation != CUBLAS_OP_N) return matrix(name, address, type, columns, rows, leading).under(operation);
    if (leading < std::max<int64_t>(rows, 1))
        fail(cudaErrorInvalidValue, std::string("the leading dimension of ") + name + " is " + std::to_string(leading) +
                                        ", and must be at least " + std::to_string(std::max<int64_t>(rows, 1)));
    element_bytes(type);
    return {name, (uint64_t)address, type, rows, columns, 1, leading};
}

// With a negative step, BLAS starts from the far end.
Operand Operand::vector(const char *name, const void *address, cudaDataType type, int64_t count, int64_t step) {
    count = std::max<int64_t>(count, 0);
    return Operand{name, (uint64_t)address, type, count, 1, step, 0}.moved_by(step < 0 ? (1 - count) * step : 0);
}

Operand Operand::transposed() const {
    Operand turned = *this;
    std::swap(turned.rows, turned.columns), std::swap(turned.row_step, turned.column_step);
    if (triangle != CUBLAS_FILL_MODE_FULL)
        turned.triangle = triangle == CUBLAS_FILL_MODE_LOWER ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
    return turned;
}

Operand Operand::conjugated() const {
    Operand mirrored = *this;
    mirrored.is_conjugated = !is_conjugated;
    return mirrored;
}

Operand Operand::under(cublasOperation_t operation) const {
    demand((unsigned)operation <= CUBLAS_OP_C, "an operation is no cublasOperation_t");
    return operation == CUBLAS_OP_N ? *this : operation == CUBLAS_OP_T ? transposed() : transposed().conjugated();
}

Operand Operand::only(cublasFillMode_t kept, cublasDiagType_t diagonal) const {
    demand((unsigned)kept <= CUBLAS_FILL_MODE_UPPER, "its fill mode is neither lower nor upper");
    demand((unsigned)diagonal <= CUBLAS_DIAG_UNIT, "its diagonal is no cublasDiagType_t");
    Operand part = *this;
    part.triangle = kept, part.has_unit_diagonal = diagonal == CUBLAS_DIAG_UNIT;
    return part;
}

HostMatrix Operand::zeros() const { return {rows, columns, is_complex(type)}; }

Operand Operand::moved_by(int64_t elements) const {
    Operand moved = *this;
    moved.address += elements * element_bytes(type);
    return moved;
}

static Rows rows_of(const Operand &operand) {
    uint64_t size = element_bytes(operand.type);
    if (operand.row_step == 1 && operand.column_step >= 0)
        return {operand.address, operand.rows * size, (uint64_t)operand.columns, operand.column_step * size};
    if (operand.columns > 1) return rows_of(operand.transposed()); // by rows, or a vector that lies in one
    uint64_t lowest = operand.address + std::min<int64_t>(0, (operand.rows - 1) * operand.row_step) * size;
    return {lowest, size, (uint64_t)operand.rows, std::abs(operand.row_step) * size};
}

// The rows of a column that are in memory.
static Range stored_rows(const Operand &operand, int64_t column) {
    uint64_t diagonal = column;
    switch (operand.triangle) {
    case CUBLAS_FILL_MODE_LOWER: return {diagonal + operand.has_unit_diagonal, (uint64_t)operand.rows};
    case CUBLAS_FILL_MODE_UPPER: return {0, diagonal + !operand.has_unit_diagonal};
    default: return {0, (uint64_t)operand.rows};
    }
}

static Ranges ranges_of(const Operand &operand) {
    Ranges ranges;
    if (operand.triangle == CUBLAS_FILL_MODE_FULL) return rows_of(operand).add_to(ranges), ranges;
    if (operand.row_step != 1) return ranges_of(operand.transposed());
    for (int64_t column = 0; column < operand.columns; column++) {
        Range rows = stored_rows(operand, column);
        uint64_t first = operand.moved_by(column * operand.column_step + rows.start).address;
        Rows{first, (rows.end - rows.start) * element_bytes(operand.type)}.add_to(ranges);
    }
    return ranges;
}

// Gives the host's alias of the operand's first element.
static uint8_t *use(const Operand &operand, Step &step, Mode mode) {
    const Operation &operation = *step.operation;
    std::string title = operation.title + ", for " + operand.name + ",";
    Rows rows = rows_of(operand);
    Allocation *allocation = checked_allocation(rows.address, rows.extent(), title, operation.site, mode);
    if (!allocation || operand.address % element_bytes(operand.type)) {
        std::string fault = allocation ? "is not aligned to an element." : "is not device memory.";
        std::string text = operation.title + at(operation.site) + " is given " + hexadecimal(operand.address) +
                           " for " + operand.name + ", which " + fault;
        report_finding({allocation ? "misaligned" : "out_of_bounds", text, title, {operation.site->place()}, {}});
        fail(cudaErrorIllegalAddress);
    }
    Ranges ranges = ranges_of(operand);
    if (mode == Mode::READ && allocation->is_untouched && !ranges.empty()) {
        std::string text =
            operation.title + at(operation.site) + " reads " + operand.name + " from " + allocation->title() +
            ", which nothing has written. Fill it first, or pass a `beta` of 0 if it only takes the result.";
        report_finding({"uninitialised", text, title, {operation.site->place()}, allocation->places()});
    }
    step.touch(*allocation, mode, ranges);
    for (Range range : ranges)
        step.footprint.push_back({range.start, range.end - range.start, allocation->tag, mode == Mode::WRITE});
    mode == Mode::READ ? check_initialised(ranges, SIM_USE_OPERAND, operation.title, operation.site)
                       : mark_initialised(ranges);
    return allocation->alias(operand.address);
}

// In tiles, since one of the two sides may be transposed.
template <class Visit>
static void for_each_element(const Operand &operand, uint8_t *first, Visit visit) {
    constexpr int64_t TILE = 64;
    int64_t size = element_bytes(operand.type);
    for (int64_t left = 0; left < operand.columns; left += TILE)
        for (int64_t top = 0; top < operand.rows; top += TILE)
            for (int64_t column = left; column < std::min(left + TILE, operand.columns); column++) {
                Range rows = stored_rows(operand, column);
                for (int64_t row = std::max<int64_t>(top, rows.start); row < std::min<int64_t>(top + TILE, rows.end);
                     row++)
                    visit(row, column, first + (row * operand.row_step + column * operand.column_step) * size);
            }
}

HostMatrix Operand::read(Step &step) const {
    if (!rows || !columns) return {rows, columns};
    uint8_t *first = use(*this, step, Mode::READ);
    HostMatrix matrix = zeros();
    for_each_element(*this, first, [&](int64_t row, int64_t column, uint8_t *element) {
        matrix.set(row, column, load_number(type, element));
    });
    for (double &part : matrix.imaginary) part = is_conjugated ? -part : part;
    for (int64_t i = 0; has_unit_diagonal && i < rows; i++) matrix(i, i) = 1;
    return matrix;
}

void Operand::write(Step &step, const HostMatrix &matrix) const {
    if (!rows || !columns) return;
    for_each_element(*this, use(*this, step, Mode::WRITE), [&](int64_t row, int64_t column, uint8_t *element) {
        store_number(type, matrix.at(row, column), element);
    });
}

Scalar::Scalar(const char *name, const void *address, cudaDataType type, bool is_on_device) {
    demand(address, "a scalar's address is null");
    element_bytes(type);
    if (is_on_device) {
        on_device = Operand::vector(name, address, type, 1, 1);
        return;
    }
    const Allocation *allocation = live_allocation_at(address);
    if (allocation && !allocation->is_on_host() && !allocation->is_watched() &&
        allocation->kind != MemoryKind::VARIABLE) {
        std::string text = current_call->title() + at(current_site()) + " reads " + name +
                           " on the host, and it is in device memory. Set the pointer mode to the device.";
        report_finding({"host_access", text, name, {current_site()->place()}, allocation->places()});
    }
    value = load_number(type, allocation ? allocation->alias((uint64_t)address) : address);
}

void submit_library_call(cudaStream_t stream, std::function<void(Step &)> work) {
    stream_of(stream).submit(task_of_call(cudaGraphNodeTypeKernel, [work](Step &step) {
        count(LIBRARY_CALLS);
        work(step);
    }));
}

void submit_product(cudaStream_t stream, Recipe recipe, std::function<void(Step &)> work) {
    submit_library_call(stream,
                        [=](Step &step) { run_unless_repeated(step, recipe, [&] { return work(step), true; }); });
}
