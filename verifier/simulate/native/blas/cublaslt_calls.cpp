// cuBLASLt's product, with its epilogues.
#include <cmath>
#include <cstring>
#include <map>

#include "product.h"

// A layout, a description or a preference. No attribute is wider than eight bytes.
struct LtAttributes {
    int64_t operator[](int attribute) const { return has(attribute) ? values.at(attribute) : 0; }
    bool has(int attribute) const { return values.count(attribute); }

    std::map<int, int64_t> values;
};
static LASTING(lt_objects, Handles<LtAttributes>)("descriptor");

static void make_lt_object(void **handle, std::map<int, int64_t> values) {
    give(handle, lt_objects.add(std::make_shared<LtAttributes>(LtAttributes{std::move(values)})));
}

SERVE(BLAS, QUERY, cublasLtMatrixLayoutCreate, void **layout, cudaDataType type, int64_t rows, int64_t columns,
      int64_t leading) {
    make_lt_object(layout, {{CUBLASLT_MATRIX_LAYOUT_TYPE, type},
                            {CUBLASLT_MATRIX_LAYOUT_ROWS, rows},
                            {CUBLASLT_MATRIX_LAYOUT_COLS, columns},
                            {CUBLASLT_MATRIX_LAYOUT_LD, leading},
                            {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1}});
}

SERVE(BLAS, QUERY, cublasLtMatmulDescCreate, void **description, cublasComputeType_t compute, cudaDataType scale) {
    make_lt_object(description, {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute},
                                 {CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale},
                                 {CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT}});
}

SERVE(BLAS, QUERY, cublasLtMatmulPreferenceCreate, void **preference) { make_lt_object(preference, {}); }

SERVE(BLAS, QUERY, cublasLtMatmulDescDestroy, void *object) {
    if (object) lt_objects.remove(object);
}

SERVE(BLAS, QUERY, cublasLtMatmulDescSetAttribute, void *object, int attribute, const void *value, size_t size) {
    demand(value && size && size <= sizeof(int64_t), "the value is null, or of the wrong size");
    memcpy(&(lt_objects[object].values[attribute] = 0), value, size);
}

SERVE(BLAS, QUERY, cublasLtMatmulDescGetAttribute, void *object, int attribute, void *value, size_t size,
      size_t *written) {
    demand(value && size && size <= sizeof(int64_t), "the value is null, or of the wrong size");
    int64_t found = lt_objects[object][attribute];
    memcpy(value, &found, size);
    give_if_asked(written, size);
}

SERVE_AS(BLAS, QUERY, cublasLtMatrixLayoutDestroy, cublasLtMatmulDescDestroy)
SERVE_AS(BLAS, QUERY, cublasLtMatmulPreferenceDestroy, cublasLtMatmulDescDestroy)
SERVE_AS(BLAS, QUERY, cublasLtMatrixLayoutSetAttribute, cublasLtMatmulDescSetAttribute)
SERVE_AS(BLAS, QUERY, cublasLtMatmulPreferenceSetAttribute, cublasLtMatmulDescSetAttribute)
SERVE_AS(BLAS, QUERY, cublasLtMatrixLayoutGetAttribute, cublasLtMatmulDescGetAttribute)
SERVE_AS(BLAS, QUERY, cublasLtMatmulPreferenceGetAttribute, cublasLtMatmulDescGetAttribute)

SERVE(BLAS, QUERY, cublasLtMatmulAlgoGetHeuristic, void *, void *, void *, void *, void *, void *, void *, int wanted,
      cublasLtMatmulHeuristicResult_t *results, int *found) {
    demand(wanted > 0, "it asks for no algorithm");
    give(results, cublasLtMatmulHeuristicResult_t{});
    give(found, 1);
}

// The bits of a cublasLtEpilogue_t.
enum EpiloguePart {
    RELU = 2,
    BIAS = 4,
    DRELU = 8,
    BIAS_GRADIENT = 16,
    GELU = 32,
    DGELU = 64,
    AUXILIARY = 128,
    GRADIENT_OF_A = 256,
    GRADIENT_OF_B = 512
};

// By the tanh formula, which is cuBLASLt's.
constexpr double GELU_SCALE = 0.7978845608028654, GELU_CUBIC = 0.044715;
static double gelu_tanh(double x) { return std::tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x)); }
static double gelu(double x) { return x / 2 * (1 + gelu_tanh(x)); }

static double gelu_slope(double x) {
    double t = gelu_tanh(x);
    return (1 + t) / 2 + x / 2 * (1 - t * t) * GELU_SCALE * (1 + 3 * GELU_CUBIC * x * x);
}

static HostMatrix sums_of(const HostMatrix &matrix, bool of_rows) {
    HostMatrix sums(of_rows ? matrix.rows : matrix.columns, 1);
    for (int64_t column = 0; column < matrix.columns; column++)
        for (int64_t row = 0; row < matrix.rows; row++) sums.values[of_rows ? row : column] += matrix(row, column);
    return sums;
}

struct LtOperand {
    LtOperand(const char *name, const void *address, const LtAttributes &layout, int64_t operation = CUBLAS_OP_N)
        : stride(layout[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET]) {
        int64_t order = layout[CUBLASLT_MATRIX_LAYOUT_ORDER];
        if (order > CUBLASLT_ORDER_ROW || layout.values.rbegin()->first > CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
            lack("cuBLASLt's tiled, planar and grouped layouts");
        first = Operand::matrix(name, address, (cudaDataType)layout[CUBLASLT_MATRIX_LAYOUT_TYPE],
                                layout[CUBLASLT_MATRIX_LAYOUT_ROWS], layout[CUBLASLT_MATRIX_LAYOUT_COLS],
                                layout[CUBLASLT_MATRIX_LAYOUT_LD], order ? CUBLAS_OP_T : CUBLAS_OP_N);
        first = first.under((cublasOperation_t)operation);
    }

    Operand member(int64_t index) const { return first.moved_by(index * stride); }

    Operand first;
    int64_t stride;
};

struct LtProduct {
    void check() const;
    Recipe recipe() const;
    void run(int64_t index, Step &step) const;

    Operand bias(int64_t index, int64_t length) const {
        int64_t type = description.has(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE)
                           ? description[CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE]
                           : d.first.type;
        return Operand::vector("its bias", (void *)description[CUBLASLT_MATMUL_DESC_BIAS_POINTER], (cudaDataType)type,
                               length, 1)
            .moved_by(index * description[CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE]);
    }

    Operand auxiliary(int64_t index) const {
        return Operand::matrix("its auxiliary matrix", (void *)description[CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER],
                               d.first.type, d.first.rows, d.first.columns,
                               description[CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD])
            .moved_by(index * description[CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE]);
    }

    double scale(int attribute, Step &step) const {
        return description[attribute]
                   ? Scalar("a scale", (void *)description[attribute], CUDA_R_32F, true).read(step).real()
                   : 1;
    }

    LtAttributes description;
    Scalar alpha, beta;
    LtOperand a, b, c, d;
};

void LtProduct::check() const {
    static const int SERVED[] = {
        CUBLASLT_MATMUL_DESC_COMPUTE_TYPE,
        CUBLASLT_MATMUL_DESC_SCALE_TYPE,
        CUBLASLT_MATMUL_DESC_POINTER_MODE,
        CUBLASLT_MATMUL_DESC_TRANSA,
        CUBLASLT_MATMUL_DESC_TRANSB,
        CUBLASLT_MATMUL_DESC_EPILOGUE,
        CUBLASLT_MATMUL_DESC_BIAS_POINTER,
        CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE,
        CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET,
        CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_FAST_ACCUM,
        CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE,
    };
    for (auto [attribute, value] : description.values)
        if (value && !std::count(std::begin(SERVED), std::end(SERVED), attribute))
            lack("the attribute " + std::to_string(attribute) + " of `cublasLtMatmul`");
    int64_t epilogue = description[CUBLASLT_MATMUL_DESC_EPILOGUE];
    if (epilogue & DRELU || (epilogue & RELU && epilogue & AUXILIARY)) lack("cuBLASLt's epilogues with a ReLU mask");
    if (epilogue > 1 && is_complex(d.first.type)) fail(cudaErrorNotSupported, "a complex product has no epilogue");
    if (description[CUBLASLT_MATMUL_DESC_POINTER_MODE] > CUBLASLT_POINTER_MODE_DEVICE)
        lack("cuBLASLt's vectors of `alpha`");
    demand(a.first.columns == b.first.rows && a.first.rows == d.first.rows && b.first.columns == d.first.columns &&
               c.first.rows == d.first.rows && c.first.columns == d.first.columns,
           "the sizes of its matrices do not agree");
    demand(!(epilogue & (BIAS | BIAS_GRADIENT | GRADIENT_OF_A | GRADIENT_OF_B)) ||
               description[CUBLASLT_MATMUL_DESC_BIAS_POINTER],
           "its epilogue needs a bias, which is null");
    demand(!(epilogue & AUXILIARY) || auxiliary(0).address, "its epilogue needs an auxiliary matrix, which is null");
}

Recipe LtProduct::recipe() const {
    Recipe recipe;
    recipe.add(&lt_objects);
    for (const Scalar &scalar : {alpha, beta}) scalar.add_to(recipe);
    for (const LtOperand &operand : {a, b, c, d}) operand.first.add_to(recipe.add(operand.stride));
    for (auto [attribute, value] : description.values) recipe.add(attribute, value);
    return recipe;
}

void LtProduct::run(int64_t index, Step &step) const {
    int64_t epilogue = description[CUBLASLT_MATMUL_DESC_EPILOGUE];
    HostMatrix left = a.member(index).read(step), right = b.member(index).read(step);
    HostMatrix sum = multiplied(
        left, right, precision_of((cublasComputeType_t)description[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE], a.first.type));
    Number factor = alpha.read(step) * scale(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, step) *
                    scale(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, step);
    scale_and_add(sum, factor, beta.read(step), c.member(index), step);
    if (epilogue & BIAS) {
        HostMatrix added = bias(index, sum.rows).read(step);
        for (int64_t column = 0; column < sum.columns; column++)
            for (int64_t row = 0; row < sum.rows; row++) sum(row, column) += added.values[row];
    }
    if (epilogue & GELU && epilogue & AUXILIARY) auxiliary(index).write(step, sum);
    if (epilogue & (RELU | GELU))
        for (double &value : sum.values) value = epilogue & GELU ? gelu(value) : std::max(value, 0.0);
    if (epilogue & DGELU) {
        HostMatrix inputs = auxiliary(index).read(step);
        for (size_t i = 0; i < sum.values.size(); i++) sum.values[i] *= gelu_slope(inputs.values[i]);
    }
    if (epilogue & BIAS_GRADIENT) bias(index, sum.rows).write(step, sums_of(sum, true));
    if (epilogue & GRADIENT_OF_A) bias(index, sum.rows).write(step, sums_of(left, true));
    if (epilogue & GRADIENT_OF_B) bias(index, sum.columns).write(step, sums_of(right, false));
    d.member(index).write(step, sum);
}

SERVE(BLAS, WORK, cublasLtMatmul, void *, void *handle, const void *alpha, const void *a, void *layout_a, const void *b,
      void *layout_b, const void *beta, const void *c, void *layout_c, void *d, void *layout_d, const void *, void *,
      size_t, cudaStream_t stream) {
    const LtAttributes &description = lt_objects[handle];
    auto scale_type = (cudaDataType)description[CUBLASLT_MATMUL_DESC_SCALE_TYPE];
    bool is_on_device = description[CUBLASLT_MATMUL_DESC_POINTER_MODE] == CUBLASLT_POINTER_MODE_DEVICE;
    LtProduct product{description,
                      {"alpha", alpha, scale_type, is_on_device},
                      {"beta", beta, scale_type, is_on_device},
                      {"A", a, lt_objects[layout_a], description[CUBLASLT_MATMUL_DESC_TRANSA]},
                      {"B", b, lt_objects[layout_b], description[CUBLASLT_MATMUL_DESC_TRANSB]},
                      {"C", c, lt_objects[layout_c ? layout_c : layout_d]},
                      {"D", d, lt_objects[layout_d]}};
    product.check();
    int64_t count = lt_objects[layout_d][CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT];
    submit_product(stream, product.recipe().add(count), [=](Step &step) {
        for (int64_t index = 0; index < count; index++) product.run(index, step);
    });
}
