// Many builds call nvcc by its full path, which the toolkit of links cannot catch. This library is preloaded into
// that nvcc too, and hands its arguments to the wrapper before it starts.
#include <errno.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <vector>

__attribute__((constructor)) static void send_nvcc_through_wrapper(int count, char **arguments) {
    char *wrapper = getenv("VERIFIER_SIMULATE_NVCC"), program[PATH_MAX];
    if (!wrapper || strcmp(program_invocation_short_name, "nvcc") || !realpath("/proc/self/exe", program)) return;
    if (strcmp(strrchr(program, '/'), "/nvcc")) return; // a compiler cache under nvcc's name, which runs the real one
    std::vector<char *> command{wrapper, program};
    command.insert(command.end(), arguments + 1, arguments + count + 1);
    execv(wrapper, command.data());
}
