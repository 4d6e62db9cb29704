// NVRTC stays the real one. These come before it, so that a program which asks it for machine code is given PTX with
// line numbers. The driver's calls take either, and the simulator runs only PTX.
#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <vector>

#define EXPORTED extern "C" __attribute__((visibility("default")))

namespace {

constexpr int NVRTC_ERROR_INTERNAL = 11;

// Python's packages load it privately, where RTLD_NEXT does not look. With two versions loaded, it takes the last.
void *real_library() {
    const char *path = nullptr;
    auto visit = [](dl_phdr_info *object, size_t, void *found) {
        if (strstr(object->dlpi_name, "/libnvrtc.so")) *(const char **)found = object->dlpi_name;
        return 0;
    };
    dl_iterate_phdr(visit, &path);
    return path ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : nullptr;
}

template <class... Arguments>
int call_real(const char *name, Arguments... arguments) {
    void *library = real_library(), *function = library ? dlsym(library, name) : nullptr;
    return function ? ((int (*)(Arguments...))function)(arguments...) : NVRTC_ERROR_INTERNAL;
}

} // namespace

EXPORTED int nvrtcGetCUBINSize(void *program, size_t *size) { return call_real("nvrtcGetPTXSize", program, size); }
EXPORTED int nvrtcGetCUBIN(void *program, char *code) { return call_real("nvrtcGetPTX", program, code); }

EXPORTED int nvrtcCompileProgram(void *program, int count, const char *const *options) {
    std::vector<const char *> all(options, options + count);
    bool has_lines = false;
    for (const char *option : all)
        for (const char *gives_lines : {"-lineinfo", "--generate-line-info", "-G", "--device-debug"})
            has_lines |= !strcmp(option, gives_lines);
    if (!has_lines) all.push_back("-lineinfo");
    return call_real("nvrtcCompileProgram", program, (int)all.size(), all.data());
}
