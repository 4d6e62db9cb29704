// Many builds name the toolkit's files by their full paths, which the toolkit of links cannot catch. This library is
// preloaded into their tools too, and steps in before each starts.
#include <errno.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

__attribute__((constructor)) static void send_nvcc_through_wrapper(int count, char **arguments) {
    char *wrapper = getenv("VERIFIER_SIMULATE_NVCC"), program[PATH_MAX];
    if (!wrapper || strcmp(program_invocation_short_name, "nvcc") || !realpath("/proc/self/exe", program)) return;
    if (strcmp(strrchr(program, '/'), "/nvcc")) return; // a compiler cache under nvcc's name, which runs the real one
    std::vector<char *> command{wrapper, program};
    command.insert(command.end(), arguments + 1, arguments + count + 1);
    execv(wrapper, command.data());
}

// Such as `ld.gold` or `x86_64-linux-gnu-ld`.
static bool is_linker(std::string_view name) {
    name = name.substr(0, name.find('.'));
    name.remove_prefix(name.rfind('-') + 1);
    return name == "ld" || name == "mold";
}

// As in `g++ app.o -L/usr/local/cuda/lib64 -lcudart_static`.
__attribute__((constructor)) static void link_stand_ins_for_static_libraries(int count, char **arguments) {
    const char *folder = getenv("VERIFIER_SIMULATE_LIBRARIES");
    if (!folder || !is_linker(program_invocation_short_name)) return;
    for (char **word = arguments + 1; word < arguments + count; word++) {
        for (std::string library : {"cudart_static", "cublas_static", "cublasLt_static"}) {
            std::string file = "lib" + library + ".a";
            if (*word == "-l" + library || basename(*word) == file) asprintf(word, "%s/%s", folder, file.c_str());
        }
    }
}
