// A system call on a closed page just fails, and few programs check. So this library, which is preloaded, stands in
// front of the calls that read and write files and sockets.
#include <dlfcn.h>
#include <sys/uio.h>

#include "watch.h"

// Under a name of its own, since the C library's headers may define the call inline. Each takes at most four arguments
// in the registers for integers, of which the macro's last three say what memory it uses.
#define STAND_BEFORE(name, start, size, mode)                                     \
    extern "C" VISIBLE long before_##name(long, long, long, long) __asm__(#name); \
    long before_##name(long first, long second, long third, long fourth) {        \
        static auto *real = (decltype(&before_##name))dlsym(RTLD_NEXT, #name);    \
        open_for_system_call((const void *)(start), size, Mode::mode);            \
        return real(first, second, third, fourth);                                \
    }

// clang-format off
STAND_BEFORE(read, second, third, WRITE)
STAND_BEFORE(pread, second, third, WRITE)
STAND_BEFORE(pread64, second, third, WRITE)
STAND_BEFORE(recv, second, third, WRITE)
STAND_BEFORE(fread, first, second * third, WRITE)
STAND_BEFORE(write, second, third, READ)
STAND_BEFORE(pwrite, second, third, READ)
STAND_BEFORE(pwrite64, second, third, READ)
STAND_BEFORE(send, second, third, READ)
STAND_BEFORE(fwrite, first, second * third, READ)
// clang-format on

// C++ streams write large blocks with this one.
extern "C" VISIBLE ssize_t writev(int file, const iovec *parts, int count) {
    static auto *real = (decltype(&writev))dlsym(RTLD_NEXT, "writev");
    for (int i = 0; i < count; i++) open_for_system_call(parts[i].iov_base, parts[i].iov_len, Mode::READ);
    return real(file, parts, count);
}
