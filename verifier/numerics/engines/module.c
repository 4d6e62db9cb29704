/* The Python face of scan.h. binding.py declares its structures in ctypes. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "scan.h"
#include "sides.h"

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

/* For a suite's audit, which has a few microseconds for each call. So it takes the values as they come. */
static PyObject *peaks_of(const Side *a, const Side *e, double rtol, double atol) {
    if (!are_in_step(a, e) || a->values.bytes == e->values.bytes) Py_RETURN_NONE;
    Row row;
    const Plan plan = {.has_band = 1, .rtol = rtol, .atol = atol, .infinity = INF_FAIL};
    const Work work = {a->values, e->values, .rows = 1, .length = a->count, .found = &row};
    const Totals found = SCANS[widest](&plan, &work);
    if (found.non_finite) Py_RETURN_NONE;
    const int coarser = a->values.type > e->values.type ? a->values.type : e->values.type;
    return Py_BuildValue("inddd", coarser, a->count, found.max_used, found.max_error, found.max_expected);
}

static int is_number(PyObject *item) { return PyFloat_Check(item) || PyLong_CheckExact(item); }

static PyObject *py_peaks(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    if (count != 4) return PyErr_Format(PyExc_TypeError, "peaks takes actual, expected, rtol and atol");
    if (!is_number(args[2]) || !is_number(args[3])) Py_RETURN_NONE;
    const double rtol = PyFloat_AsDouble(args[2]), atol = PyFloat_AsDouble(args[3]);
    if (PyErr_Occurred()) return NULL;
    Side a = {0}, e = {0};
    PyObject *peaks = take(args[0], &a) && take(args[1], &e) ? peaks_of(&a, &e, rtol, atol) : Py_NewRef(Py_None);
    PyBuffer_Release(&a.buffer);
    PyBuffer_Release(&e.buffer);
    return peaks;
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
    {"peaks", (PyCFunction)py_peaks, METH_FASTCALL,
     "The coarser type, the count, and the largest share of a band, error and expected magnitude. None unless both "
     "sides are finite, in step and in different memory."},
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
