/* The Python face of scan.c. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "scan.h"

static PyObject *py_scan(PyObject *self, PyObject *args) {
    Py_buffer a, e;
    int a_type, e_type, vectorised;
    Limits limits;
    if (!PyArg_ParseTuple(args, "y*iy*i(dddiiiii)p", &a, &a_type, &e, &e_type, &limits.atol, &limits.rtol,
                          &limits.largest, &limits.take_max, &limits.scale, &limits.direction, &limits.nan_equal,
                          &limits.infinity, &vectorised))
        return NULL;
    PyObject *result = NULL;
    size_t count = (size_t)a.len / width_of(a_type);
    if (count * width_of(e_type) != (size_t)e.len) {
        PyErr_SetString(PyExc_ValueError, "the blocks have different lengths");
    } else {
        Summary s;
        Py_BEGIN_ALLOW_THREADS
        s = scan((Operand){a.buf, a_type}, (Operand){e.buf, e_type}, count, &limits, vectorised);
        Py_END_ALLOW_THREADS
        result = Py_BuildValue("nLLLLddddd", (Py_ssize_t)count, s.mismatches, s.non_finite, s.nonzero, s.zero_passes,
                               s.sum_error, s.max_error, s.max_relative, s.max_used, s.max_expected);
    }
    PyBuffer_Release(&a);
    PyBuffer_Release(&e);
    return result;
}

static PyObject *py_has_avx2(PyObject *self, PyObject *unused) { return PyBool_FromLong(scan_has_avx2()); }

static PyMethodDef methods[] = {
    {"scan", py_scan, METH_VARARGS, "Summarise two blocks of floats."},
    {"has_avx2", py_has_avx2, METH_NOARGS, "Whether this processor runs the vectorised loop."},
    {NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_scan", NULL, 0, methods};

PyMODINIT_FUNC PyInit__scan(void) { return PyModule_Create(&module); }
