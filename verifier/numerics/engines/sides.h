/* Floating values on the host, where they lie: in a Python float, a buffer or a DLPack capsule. */
#pragma once
#include <Python.h>

#include "scan.h"

/* DLPack's DLTensor, with which every capsule named "dltensor" begins. */
typedef struct {
    const char *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* in elements */
    uint64_t byte_offset;
} Exchanged;

enum { DL_CPU = 1, DL_FLOAT = 2, DL_BFLOAT = 4 };
enum { ROW_MAJOR = 1, COLUMN_MAJOR = 2, MOST_AXES = 8 };

typedef struct {
    Operand values;
    int ndim, orders; /* those in which it has no gaps */
    Py_ssize_t shape[MOST_AXES], count;
    double number;
    Py_buffer buffer; /* the caller releases it */
} Side;

static int take_buffer(PyObject *item, Side *side) {
    Py_buffer *buffer = &side->buffer;
    if (PyObject_GetBuffer(item, buffer, PyBUF_RECORDS_RO)) {
        PyErr_Clear();
        return 0;
    }
    static const char formats[] = {[FLOAT64] = 'd', [FLOAT32] = 'f', [FLOAT16] = 'e'};
    const char *format = memchr(formats, buffer->format[0], sizeof formats);
    if (!format || buffer->ndim > MOST_AXES) return 0;
    side->values = (Operand){buffer->buf, format - formats};
    side->ndim = buffer->ndim, side->count = buffer->len / buffer->itemsize;
    for (int axis = 0; axis < side->ndim; axis++) side->shape[axis] = buffer->shape[axis];
    side->orders = ROW_MAJOR * PyBuffer_IsContiguous(buffer, 'C') | COLUMN_MAJOR * PyBuffer_IsContiguous(buffer, 'F');
    return 1;
}

static int take_tensor(const Exchanged *tensor, Side *side) {
    const int is_float = tensor->code == DL_FLOAT, bits = tensor->bits;
    if (tensor->device_type != DL_CPU || !tensor->data || tensor->ndim > MOST_AXES) return 0;
    if (!is_float && tensor->code != DL_BFLOAT) return 0;
    const int type = !is_float ? BFLOAT16 : bits == 64 ? FLOAT64 : bits == 32 ? FLOAT32 : FLOAT16;
    side->values = (Operand){tensor->data + tensor->byte_offset, type};
    side->ndim = tensor->ndim, side->count = 1;
    for (int axis = side->ndim - 1; axis >= 0; axis--) {
        side->shape[axis] = tensor->shape[axis];
        if (tensor->strides && tensor->shape[axis] > 1 && tensor->strides[axis] != side->count) return 0;
        side->count *= tensor->shape[axis];
    }
    side->orders = ROW_MAJOR;
    return (size_t)bits == 8 * width_of(type);
}

/* Returns whether it could, and sets no error. */
static int take(PyObject *item, Side *side) {
    if (PyFloat_CheckExact(item)) {
        side->number = PyFloat_AS_DOUBLE(item), side->values = (Operand){(const char *)&side->number, FLOAT64};
        side->count = 1, side->orders = ROW_MAJOR;
        return 1;
    }
    if (PyCapsule_IsValid(item, "dltensor")) return take_tensor(PyCapsule_GetPointer(item, "dltensor"), side);
    return take_buffer(item, side);
}

/* Whether one walk through memory meets the same elements of both. */
static int are_in_step(const Side *a, const Side *e) {
    return a->count && a->orders & e->orders && a->ndim == e->ndim && !memcmp(a->shape, e->shape, sizeof a->shape);
}
