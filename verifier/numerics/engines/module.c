/* The Python face of scan.h. Only native.py calls it, with structures of ctypes and arrays of NumPy. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "scan.h"

enum { PLAN, ACTUAL, ACTUAL_TABLE, EXPECTED, EXPECTED_TABLE, MASK, TOTALS, FOUND, LEADERS, BUFFERS };

static int is_operand(const Py_buffer *values, int type, const Py_buffer *table, size_t count) {
    if (type < 0 || type > BYTE || (type == BYTE && table->len != 256 * sizeof(double))) return 0;
    return (size_t)values->len == count * width_of(type);
}

static int all_fit(const Py_buffer *b, const Work *work) {
    const size_t count = work->rows * work->length;
    return b[PLAN].len == sizeof(Plan) && b[TOTALS].len == sizeof(Totals) &&
           is_operand(&b[ACTUAL], work->actual.type, &b[ACTUAL_TABLE], count) &&
           is_operand(&b[EXPECTED], work->expected.type, &b[EXPECTED_TABLE], count) &&
           (!b[MASK].buf || (size_t)b[MASK].len == count) && (size_t)b[FOUND].len == work->rows * sizeof(Row) &&
           (size_t)b[LEADERS].len == work->rows * 3 * ((const Plan *)b[PLAN].buf)->top_k * sizeof(double);
}

/* By INSTRUCTION_SETS of binding.py. */
static Totals (*const SCANS[])(const Plan *, const Work *) = {scan_portable, scan_avx2, scan_avx512};

static int widest; /* that this processor runs; asked once, since a virtual machine's answer is slow */

static PyObject *py_scan(PyObject *self, PyObject *args) {
    Py_buffer b[BUFFERS];
    Py_ssize_t rows, length;
    int a_type, e_type, which;
    if (!PyArg_ParseTuple(args, "y*(y*iz*)(y*iz*)z*nnw*w*w*i", &b[PLAN], &b[ACTUAL], &a_type, &b[ACTUAL_TABLE],
                          &b[EXPECTED], &e_type, &b[EXPECTED_TABLE], &b[MASK], &rows, &length, &b[TOTALS], &b[FOUND],
                          &b[LEADERS], &which))
        return NULL;
    Operand actual = {b[ACTUAL].buf, a_type, b[ACTUAL_TABLE].buf};
    Operand expected = {b[EXPECTED].buf, e_type, b[EXPECTED_TABLE].buf};
    Work work = {actual, expected, b[MASK].buf, rows, length, b[FOUND].buf, b[LEADERS].buf};
    int fits = all_fit(b, &work) && which >= 0 && which <= widest;
    if (fits) {
        Py_BEGIN_ALLOW_THREADS
        *(Totals *)b[TOTALS].buf = SCANS[which](b[PLAN].buf, &work);
        Py_END_ALLOW_THREADS
    }
    for (int i = 0; i < BUFFERS; i++) PyBuffer_Release(&b[i]);
    return fits ? Py_NewRef(Py_None) : PyErr_Format(PyExc_ValueError, "the buffers do not fit the scan");
}

static PyObject *py_transpose(PyObject *self, PyObject *args) {
    Py_buffer from, to;
    Py_ssize_t stride, outer, length, inner, width;
    if (!PyArg_ParseTuple(args, "y*nw*(nnn)n", &from, &stride, &to, &outer, &length, &inner, &width)) return NULL;
    int fits = from.len == ((outer * length - 1) * stride + inner) * width &&
               to.len == outer * length * inner * width && stride >= inner;
    if (fits) {
        Py_BEGIN_ALLOW_THREADS
        transpose(from.buf, stride, to.buf, outer, length, inner, width);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&from);
    PyBuffer_Release(&to);
    return fits ? Py_NewRef(Py_None) : PyErr_Format(PyExc_ValueError, "the buffers do not fit the shape");
}

static PyMethodDef methods[] = {
    {"scan", py_scan, METH_VARARGS, "Summarise two matrices, and each pair of their rows."},
    {"transpose", py_transpose, METH_VARARGS, "Swap the last two of three axes."},
    {NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_scan", NULL, 0, methods};

PyMODINIT_FUNC PyInit__scan(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddIntConstant(module, "INTERFACE", INTERFACE) < 0) Py_CLEAR(module);
    widest = has_avx512() ? 2 : has_avx2() ? 1 : 0;
    if (module && PyModule_AddIntConstant(module, "WIDEST", widest) < 0) Py_CLEAR(module);
    return module;
}
