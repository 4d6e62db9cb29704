// What the runtime does for a process that is Python: it names Python's lines in findings, and keeps our hooks on its
// path.
#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "verifier_cuda.h"

// From Python's stable interface, so that one build serves every version. They are null in any other program.
extern "C" {
#define PYTHON __attribute__((weak, visibility("default")))
struct PyObject;
PYTHON int Py_IsInitialized();
PYTHON void *PyGILState_GetThisThreadState();
PYTHON int PyGILState_Ensure();
PYTHON void PyGILState_Release(int);
PYTHON PyObject *PyEval_GetFrame();
PYTHON int PyFrame_GetLineNumber(PyObject *);
PYTHON PyObject *PyObject_GetAttrString(PyObject *, const char *);
PYTHON PyObject *PyDict_GetItemString(PyObject *, const char *);
PYTHON const char *PyUnicode_AsUTF8(PyObject *);
PYTHON void PyErr_Fetch(PyObject **, PyObject **, PyObject **);
PYTHON void PyErr_Restore(PyObject *, PyObject *, PyObject *);
PYTHON void Py_IncRef(PyObject *);
PYTHON void Py_DecRef(PyObject *);
}

namespace {

constexpr std::string_view LIBRARY_FOLDERS[] = {"/site-packages/", "/dist-packages/", "/lib/python3"};
// These may be installed from a checkout. Inductor's own modules hold the code that it wrote.
constexpr std::string_view LIBRARY_PACKAGES[] = {"torch", "triton", "numba", "verifier", "verifier_simulated"};

// A reference that is given back at the end of its scope. It is null after any failure.
struct Held {
    PyObject *object;
    Held(PyObject *object) : object(object) {}
    Held(const Held &) = delete;
    ~Held() { Py_DecRef(object); }
    Held attribute(const char *name) const { return object ? PyObject_GetAttrString(object, name) : nullptr; }
};

std::string_view text_of(PyObject *string) {
    const char *text = string ? PyUnicode_AsUTF8(string) : nullptr;
    return text ? text : "";
}

bool is_users(std::string_view file, const Held &globals) {
    if (file.empty() || file[0] == '<' || !globals.object) return false;
    for (std::string_view folder : LIBRARY_FOLDERS)
        if (file.find(folder) != file.npos) return false;
    std::string_view module = text_of(PyDict_GetItemString(globals.object, "__name__"));
    for (std::string_view package : LIBRARY_PACKAGES)
        if (module.substr(0, module.find('.')) == package) return false;
    return true;
}

bool find_users_line(std::string &file, uint32_t &line) {
    Held frame = PyEval_GetFrame();
    Py_IncRef(frame.object);
    // The last frame's `f_back` is None, which has no code.
    while (true) {
        Held code = frame.attribute("f_code");
        if (!code.object) return false;
        file = text_of(code.attribute("co_filename").object);
        if (is_users(file, frame.attribute("f_globals"))) return line = PyFrame_GetLineNumber(frame.object), true;
        Held caller = frame.attribute("f_back");
        std::swap(frame.object, caller.object);
    }
}

bool locate(const char **file, uint32_t *line) {
    if (!Py_IsInitialized() || !PyGILState_GetThisThreadState()) return false;
    static thread_local auto *found = new std::string; // a tensor may be freed after this thread's destructors
    int state = PyGILState_Ensure();
    PyObject *type, *error, *traceback; // it may also be freed while an exception is on its way
    PyErr_Fetch(&type, &error, &traceback);
    bool is_found = find_users_line(*found, *line);
    PyErr_Restore(type, error, traceback);
    PyGILState_Release(state);
    *file = found->c_str();
    return is_found;
}

// Makefiles and tox set PYTHONPATH afresh. torch would then see no device, and its tests would skip.
void keep_hooks_on_path() {
    const char *site = getenv("VERIFIER_SIMULATE_SITE"), *given = getenv("PYTHONPATH");
    if (!site) return;
    std::string path = given ? given : "";
    if (path.substr(0, path.find(':')) != site)
        setenv("PYTHONPATH", (site + (path.empty() ? "" : ":" + path)).c_str(), 1);
}

__attribute__((constructor)) void notice_python() {
    if (!Py_IsInitialized) return;
    verifier_set_locator(locate);
    keep_hooks_on_path();
}

} // namespace
