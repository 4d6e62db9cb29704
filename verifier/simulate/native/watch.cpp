#include "watch.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "device.h"

static LASTING(busy_allocations, std::set<Allocation *>);
static LASTING(opened_device_pages, Ranges);
static struct sigaction earlier_handler;

size_t page_size() {
    static size_t size = sysconf(_SC_PAGESIZE);
    return size;
}

static uint64_t page_start(uint64_t address) { return address / page_size() * page_size(); }
static uint64_t page_end(uint64_t address) { return page_start(address + page_size() - 1); }
static Range pages_of(const Allocation &allocation) {
    return {page_start(allocation.address), page_end(allocation.end())};
}
static bool protect(Range pages, int protection) {
    return !mprotect((void *)pages.start, pages.end - pages.start, protection);
}

// Only pages that hold nothing else are closed. A system call on a closed page fails and raises no signal, so closing
// one that the program may rightly use would break it.
static void close_whole_pages(const Allocation &allocation, const Ranges &ranges, int protection) {
    for (Range range : ranges) {
        Range pages{page_end(range.start), range.end == allocation.end() ? page_end(range.end) : page_start(range.end)};
        if (pages.start < pages.end) protect(pages, protection);
    }
}

static void close_written_pages(const Allocation &allocation, Range within) {
    allocation.history.for_each([&](const Access &access) {
        bool is_near = access.ranges.front().start < within.end && within.start < access.ranges.back().end;
        if (access.mode != Mode::READ && is_near) close_whole_pages(allocation, access.ranges, PROT_NONE);
    });
}

void close_pages(Allocation &allocation, Mode mode, const Ranges &ranges) {
    busy_allocations.insert(&allocation);
    close_whole_pages(allocation, ranges, mode == Mode::READ ? PROT_READ : PROT_NONE);
    if (mode == Mode::READ) close_written_pages(allocation, {ranges.front().start, ranges.back().end});
}

// From now on the host may read or change these bytes unseen, so this is the last moment to check them.
static void hand_to_host(const Allocation &allocation, const Access &access) {
    if (access.mode == Mode::READ) return;
    const char *how = allocation.is_on_host() ? "the host, through pinned memory" : "the host, through managed memory";
    check_initialised(access.ranges, SIM_USE_OPERAND, how, access.operation->site);
    mark_initialised(access.ranges);
}

void open_finished_pages() {
    for (Range pages : std::exchange(opened_device_pages, {})) {
        protect(pages, PROT_NONE);
        madvise((void *)pages.start, pages.end - pages.start, MADV_DONTNEED);
    }
    for (auto busy = busy_allocations.begin(); busy != busy_allocations.end();) {
        Allocation &allocation = **busy;
        std::vector<Access> finished = allocation.history.take_finished();
        for (const Access &access : finished) hand_to_host(allocation, access);
        if (!finished.empty()) {
            protect(pages_of(allocation), PROT_READ | PROT_WRITE);
            allocation.history.for_each([&](const Access &access) {
                if (access.mode == Mode::READ) close_whole_pages(allocation, access.ranges, PROT_READ);
            });
            close_written_pages(allocation, pages_of(allocation));
        }
        busy = allocation.history.is_empty() ? busy_allocations.erase(busy) : std::next(busy);
    }
}

void stop_watching(Allocation &allocation) { busy_allocations.erase(&allocation); }

static const char *verb_of([[maybe_unused]] const ucontext_t &context) {
#ifdef __x86_64__
    return context.uc_mcontext.gregs[REG_ERR] & 2 ? " writes " : " reads ";
#else
    return " uses ";
#endif
}

// Such an access is meant to run beside a kernel's own atomics.
static bool is_atomic([[maybe_unused]] const ucontext_t &context) {
#ifdef __x86_64__
    constexpr uint8_t LOCK = 0xf0, SIXTEEN_BITS = 0x66;
    const auto *instruction = (const uint8_t *)context.uc_mcontext.gregs[REG_RIP];
    return instruction[instruction[0] == SIXTEEN_BITS] == LOCK;
#else
    return false;
#endif
}

static void report_early_access(const Allocation &allocation, uint64_t address, const std::string &doing,
                                const Site *site) {
    Ranges page{{page_start(address), page_start(address) + page_size()}};
    auto conflict = allocation.history.conflict(host_clock, Mode::READ, page);
    if (!conflict) conflict = allocation.history.conflict(host_clock, Mode::WRITE, page);
    if (!conflict) return; // another thread has waited since the fault
    const Operation &earlier = *conflict->earlier->operation;
    std::string text = doing + allocation.title_of(address) + " while " + earlier.described() + ", may still be " +
                       (conflict->earlier->mode == Mode::READ ? "reading" : "writing") +
                       " it. Synchronise with that stream first.";
    report_finding({"stream", text, earlier.title, {earlier.site->place(), site->place()}, allocation.places()});
}

// Whether the program can go on.
static bool explain_fault(uint64_t address, const ucontext_t &context) {
    std::lock_guard locked(device_lock);
    if (!is_device_address(address)) return false;
    const Site *site = current_site();
    std::string doing = "Host code" + at(site) + verb_of(context);
    Allocation *allocation = allocation_at(address);
    if (!allocation) allocation = allocation_at(page_start(address)); // a wide load may pass the end
    if (!allocation) {
        std::string text = doing + "the device address " + hexadecimal(address) + ", which is in no allocation.";
        report_finding({"host_access", text, "", {site->place()}, {}});
        return false;
    }
    Range pages = pages_of(*allocation);
    if (allocation->is_watched() && !allocation->is_freed()) {
        if (!is_atomic(context)) report_early_access(*allocation, address, doing, site);
        return protect(pages, PROT_READ | PROT_WRITE);
    }
    if (allocation->is_watched()) {
        std::string text = doing + allocation->title_of(address) + ", after the free" + at(allocation->freed_at) + ".";
        report_finding({"use_after_free", text, "", {site->place()}, allocation->places()});
    } else {
        std::string text =
            doing + allocation->title_of(address) +
            ", which is device memory, so on a GPU it would crash. Copy it with `cudaMemcpy`, or use managed memory.";
        report_finding({"host_access", text, allocation->name, {site->place()}, allocation->places()});
    }
    // The program gets a copy, so that one run shows its other faults too. What it writes there is lost.
    if (!protect(pages, PROT_READ | PROT_WRITE)) return false;
    if (allocation->data) memcpy((void *)allocation->address, allocation->data, allocation->size);
    opened_device_pages.push_back(pages);
    return true;
}

static void on_fault(int number, siginfo_t *fault, void *context) {
    if (fault->si_code == SEGV_ACCERR && explain_fault((uint64_t)fault->si_addr, *(ucontext_t *)context)) return;
    if (earlier_handler.sa_flags & SA_SIGINFO) return earlier_handler.sa_sigaction(number, fault, context);
    // Only once, since that handler may itself have followed ours, and hand the signal back.
    struct sigaction next = std::exchange(earlier_handler, {});
    sigaction(number, &next, nullptr);
    raise(number);
}

void watch_for_faults() {
    struct sigaction ours{}, current;
    sigaction(SIGSEGV, nullptr, &current);
    if (current.sa_sigaction == on_fault) return;
    earlier_handler = current;
    ours.sa_sigaction = on_fault;
    ours.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGSEGV, &ours, nullptr);
}
