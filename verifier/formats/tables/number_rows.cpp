// Rows of plain numbers, as doubles. std::from_chars rounds each as Python's float() does, and no Python object is made
// for a cell. Anything else in the text is declined, and the table's reader then looks at each cell.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <charconv>
#include <cmath>

namespace {

constexpr double EXACT_BELOW = 0x1p53;  // float64 holds every whole number up to here

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The text ends with a NUL, which stops every loop here.
struct Cursor {
    const char *at, *end;
    char separator;  // a space stands for any run of spaces and tabs

    bool take(char c) {
        if (*at != c) return false;
        at++;
        return true;
    }

    bool take_digits() {
        const char *start = at;
        while (is_digit(*at)) at++;
        return at > start;
    }

    bool take_padding() {
        const char *start = at;
        while (*at == ' ' || (*at == '\t' && separator != '\t')) at++;
        return at > start;
    }

    // A number as JSON writes it: `007` may be a label, and `nan` has many spellings.
    bool take_number(double &value, bool &is_whole) {
        const char *start = at;
        take('-');
        if (!take('0') && !take_digits()) return false;
        const char *after_digits = at;
        if (take('.') && !take_digits()) return false;
        if (take('e') || take('E')) {
            if (!take('-')) take('+');
            if (!take_digits()) return false;
        }
        is_whole = at == after_digits;
        if (std::from_chars(start, at, value).ec != std::errc()) return false;
        return !is_whole || std::fabs(value) < EXACT_BELOW;
    }

    bool take_row(Py_ssize_t width, double *cell, Py_ssize_t stride, bool *whole) {
        for (Py_ssize_t column = 0; column < width; column++, cell += stride) {
            bool is_whole;
            take_padding();
            if (!take_number(*cell, is_whole)) return false;
            whole[column] &= is_whole;
            bool is_padded = take_padding();
            if (column + 1 < width && !(separator == ' ' ? is_padded : take(separator))) return false;
        }
        return at == end || take('\n');
    }
};

PyObject *parse(PyObject *, PyObject *args) {
    PyObject *text;
    int separator;
    Py_buffer values, whole;
    Py_ssize_t row, length;
    if (!PyArg_ParseTuple(args, "UCw*w*n", &text, &separator, &values, &whole, &row)) return nullptr;
    const char *start = PyUnicode_AsUTF8AndSize(text, &length);
    bool is_plain = start && whole.len && row >= 0;
    if (is_plain) {
        Py_ssize_t width = whole.len, rows = values.len / sizeof(double) / width;
        Cursor cursor{start, start + length, static_cast<char>(separator)};
        do {
            is_plain = row < rows &&
                       cursor.take_row(width, static_cast<double *>(values.buf) + row++, rows, static_cast<bool *>(whole.buf));
        } while (is_plain && cursor.at[-1] == '\n');
    }
    PyBuffer_Release(&values);
    PyBuffer_Release(&whole);
    if (!start) return nullptr;
    return is_plain ? PyLong_FromSsize_t(row) : Py_NewRef(Py_None);
}

PyMethodDef methods[] = {
    {"parse", parse, METH_VARARGS,
     "parse(lines, separator, columns, whole, row): fill float64 `columns`, of shape (width, rows), from `row` on, and clear\n"
     "`whole` for each column that has a point or an exponent. Gives the next row, or None unless every line is plain."},
    {},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_number_rows", nullptr, 0, methods};

}  // namespace

PyMODINIT_FUNC PyInit__number_rows() { return PyModule_Create(&definition); }
