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
static struct sigaction earlier_fault_handler, earlier_trap_handler;

// An innocent access to a closed page is let through by running that one instruction with the page open.
#ifdef __x86_64__
constexpr bool CAN_STEP = true;
#else
constexpr bool CAN_STEP = false;
#endif
constexpr uint64_t SMALL_ALLOCATION = 16 << 10;
static uint64_t steps_left = 100'000;        // for this process, since each costs two signals
static thread_local uint64_t stepping_in[2]; // the tags of the allocations that the instruction uses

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

// A system call on a closed page fails and raises no signal, which would break a program that rightly uses the rest of
// that page. So such a page stays open, but for small allocations, in which nothing else would ever be seen.
static void close_ranges(const Allocation &allocation, const Ranges &ranges, int protection) {
    bool closes_parts = CAN_STEP && allocation.size <= SMALL_ALLOCATION;
    for (Range range : ranges) {
        Range pages{closes_parts ? page_start(range.start) : page_end(range.start),
                    closes_parts || range.end == allocation.end() ? page_end(range.end) : page_start(range.end)};
        if (pages.start < pages.end) protect(pages, protection);
    }
}

static void close_written_pages(const Allocation &allocation, Range within) {
    allocation.history.for_each([&](const Access &access) {
        bool is_near = access.ranges.front().start < within.end && within.start < access.ranges.back().end;
        if (access.mode != Mode::READ && is_near) close_ranges(allocation, access.ranges, PROT_NONE);
    });
}

static void close_busy_pages(const Allocation &allocation) {
    allocation.history.for_each([&](const Access &access) {
        if (access.mode == Mode::READ) close_ranges(allocation, access.ranges, PROT_READ);
    });
    close_written_pages(allocation, pages_of(allocation));
}

void close_pages(Allocation &allocation, Mode mode, const Ranges &ranges) {
    busy_allocations.insert(&allocation);
    close_ranges(allocation, ranges, mode == Mode::READ ? PROT_READ : PROT_NONE);
    if (mode == Mode::READ)
        close_written_pages(allocation, {page_start(ranges.front().start), page_end(ranges.back().end)});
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
            close_busy_pages(allocation);
        }
        busy = allocation.history.is_empty() ? busy_allocations.erase(busy) : std::next(busy);
    }
}

void stop_watching(Allocation &allocation) { busy_allocations.erase(&allocation); }

// Where the processor does not say, it is taken for a write, which a page that may be read faults on.
static Mode mode_of([[maybe_unused]] const ucontext_t &context) {
#ifdef __x86_64__
    return context.uc_mcontext.gregs[REG_ERR] & 2 ? Mode::WRITE : Mode::READ;
#else
    return Mode::WRITE;
#endif
}

static void set_stepping([[maybe_unused]] ucontext_t &context, [[maybe_unused]] bool is_on) {
#ifdef __x86_64__
    constexpr greg_t TRAP_FLAG = 0x100;
    greg_t &flags = context.uc_mcontext.gregs[REG_EFL];
    flags = is_on ? flags | TRAP_FLAG : flags & ~TRAP_FLAG;
#endif
}

static std::string host_doing(Mode mode) {
    return "Host code" + at(current_site()) + (mode == Mode::READ ? " reads " : CAN_STEP ? " writes " : " uses ");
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

// Whether a stream may still be using any of these bytes, which is then a finding.
static bool report_if_early(const Allocation &allocation, Range bytes, Mode mode) {
    auto conflict = allocation.history.conflict(host_clock, mode, {bytes});
    if (!conflict) return false;
    const Operation &earlier = *conflict->earlier->operation;
    std::string text = host_doing(mode) + allocation.title_of(conflict->address) + " while " + earlier.described() +
                       ", may still be " + (conflict->earlier->mode == Mode::READ ? "reading" : "writing") +
                       " it. Synchronise with that stream first.";
    report_finding(
        {"stream", text, earlier.title, {earlier.site->place(), current_site()->place()}, allocation.places()});
    return true;
}

// For memory that the host may never touch.
static bool open_forbidden_pages(const Allocation &allocation, uint64_t address, Mode mode) {
    std::string doing = host_doing(mode) + allocation.title_of(address);
    const Place &place = current_site()->place();
    if (allocation.is_watched()) {
        std::string text = doing + ", after the free" + at(allocation.freed_at) + ".";
        report_finding({"use_after_free", text, "", {place}, allocation.places()});
    } else {
        std::string text =
            doing +
            ", which is device memory, so on a GPU it would crash. Copy it with `cudaMemcpy`, or use managed memory.";
        report_finding({"host_access", text, allocation.name, {place}, allocation.places()});
    }
    // The program gets a copy, so that one run shows its other faults too. What it writes there is lost.
    if (!protect(pages_of(allocation), PROT_READ | PROT_WRITE)) return false;
    if (allocation.data) memcpy((void *)allocation.address, allocation.data, allocation.size);
    opened_device_pages.push_back(pages_of(allocation));
    return true;
}

void open_for_system_call(const void *start, size_t size, Mode mode) {
    uint64_t address = (uint64_t)start;
    if (!size || !may_be_device_address(address)) return;
    std::lock_guard locked(device_lock);
    const Allocation *allocation = is_device_address(address) ? allocation_at(address) : nullptr;
    if (!allocation) return;
    if (!allocation->is_watched() || allocation->is_freed())
        return (void)open_forbidden_pages(*allocation, address, mode);
    Range bytes{address, std::min(address + size, allocation->end())};
    report_if_early(*allocation, bytes, mode);
    protect({page_start(bytes.start), page_end(bytes.end)}, PROT_READ | PROT_WRITE);
}

static void pass_on(struct sigaction &earlier, int number, siginfo_t *signal, void *context) {
    if (earlier.sa_flags & SA_SIGINFO) return earlier.sa_sigaction(number, signal, context);
    // Only once, since that handler may itself have followed ours, and hand the signal back.
    struct sigaction next = std::exchange(earlier, {});
    sigaction(number, &next, nullptr);
    raise(number);
}

static void on_step(int number, siginfo_t *trap, void *context) {
    if (!stepping_in[0]) return pass_on(earlier_trap_handler, number, trap, context);
    std::lock_guard locked(device_lock);
    set_stepping(*(ucontext_t *)context, false);
    for (uint64_t &tag : stepping_in)
        if (const Allocation *allocation = allocation_tagged(std::exchange(tag, 0))) close_busy_pages(*allocation);
}

static void install(int number, void (*handler)(int, siginfo_t *, void *), struct sigaction &earlier) {
    struct sigaction ours = {}, current;
    sigaction(number, nullptr, &current);
    if (current.sa_sigaction == handler) return;
    earlier = current;
    ours.sa_sigaction = handler;
    ours.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(number, &ours, nullptr);
}

// Whether the program can go on.
static bool explain_fault(uint64_t address, ucontext_t &context) {
    std::lock_guard locked(device_lock);
    if (!is_device_address(address)) return false;
    Mode mode = mode_of(context);
    Allocation *allocation = allocation_at(address);
    if (!allocation) allocation = allocation_at(page_start(address)); // a wide load may pass the end
    if (!allocation) {
        std::string text =
            host_doing(mode) + "the device address " + hexadecimal(address) + ", which is in no allocation.";
        report_finding({"host_access", text, "", {current_site()->place()}, {}});
        return false;
    }
    if (!allocation->is_watched() || allocation->is_freed()) return open_forbidden_pages(*allocation, address, mode);
    bool is_innocent = !is_atomic(context) && !report_if_early(*allocation, {address, address + 1}, mode);
    if (is_innocent && CAN_STEP && steps_left) {
        steps_left--;
        stepping_in[stepping_in[0] != 0] = allocation->tag;
        install(SIGTRAP, on_step, earlier_trap_handler);
        set_stepping(context, true);
    }
    return protect(pages_of(*allocation), PROT_READ | PROT_WRITE);
}

static void on_fault(int number, siginfo_t *fault, void *context) {
    if (fault->si_code == SEGV_ACCERR && explain_fault((uint64_t)fault->si_addr, *(ucontext_t *)context)) return;
    pass_on(earlier_fault_handler, number, fault, context);
}

void watch_for_faults() { install(SIGSEGV, on_fault, earlier_fault_handler); }
