// A system call on a closed page raises no signal: it just fails, and few programs check. So this library, which is
// preloaded, stands in front of the calls that read and write files. It touches the pages first, which gives the
// finding and opens them.
#include <dlfcn.h>
#include <sys/uio.h>

#include "watch.h"

enum class HostUse { READS, WRITES };

static void touch_pages(const void *start, size_t size, HostUse use) {
    if (!may_be_device_address((uint64_t)start)) return;
    std::lock_guard locked(device_lock);
    const Allocation *allocation = allocation_at((uint64_t)start);
    if (!allocation || !is_device_address((uint64_t)start)) return;
    uint64_t end = std::min((uint64_t)start + size, allocation->end());
    for (uint64_t at = (uint64_t)start; at < end; at += page_size() - at % page_size()) {
        auto *byte = (volatile uint8_t *)at;
        if (use == HostUse::READS)
            (void)*byte;
        else
            *byte = allocation->data ? *allocation->alias(at) : 0;
    }
}

// Under a name of its own, since the C library's headers may define the call inline.
#define STAND_BEFORE(name, parameters, arguments, touching)                    \
    extern "C" VISIBLE ssize_t before_##name parameters __asm__(#name);        \
    ssize_t before_##name parameters {                                         \
        static auto *real = (decltype(&before_##name))dlsym(RTLD_NEXT, #name); \
        touching;                                                              \
        return real arguments;                                                 \
    }

// clang-format off
STAND_BEFORE(read, (int file, void *to, size_t size), (file, to, size), touch_pages(to, size, HostUse::WRITES))
STAND_BEFORE(write, (int file, void *from, size_t size), (file, from, size), touch_pages(from, size, HostUse::READS))
STAND_BEFORE(pread, (int file, void *to, size_t size, off_t at), (file, to, size, at),
             touch_pages(to, size, HostUse::WRITES))
STAND_BEFORE(pwrite, (int file, void *from, size_t size, off_t at), (file, from, size, at),
             touch_pages(from, size, HostUse::READS))
STAND_BEFORE(fread, (void *to, size_t size, size_t count, void *file), (to, size, count, file),
             touch_pages(to, size * count, HostUse::WRITES))
STAND_BEFORE(fwrite, (void *from, size_t size, size_t count, void *file), (from, size, count, file),
             touch_pages(from, size * count, HostUse::READS))
// C++ streams write large blocks with this one.
STAND_BEFORE(writev, (int file, const iovec *parts, int count), (file, parts, count),
             for (int i = 0; i < count; i++) touch_pages(parts[i].iov_base, parts[i].iov_len, HostUse::READS))
// clang-format on
