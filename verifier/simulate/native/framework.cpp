// The calls of verifier_cuda.h.
#include <utility>

#include "device.h"
#include "server.h"
#include "streams.h"

// For calls that go on after a kernel has trapped, and whose line no finding names.
template <class Body>
static int quietly(const char *name, Body body) {
    return enter({name, Api::FRAMEWORK, QUERY}, body);
}
template <class Body>
static int as_work(const char *name, Body body) {
    return enter({name, Api::FRAMEWORK, WORK}, body);
}

static void *allocate_for_framework(MemoryKind kind, size_t size) {
    void *address = nullptr;
    as_work("cudaMalloc", [&] {
        if (!size) return;
        Allocation &allocation = allocate(kind, size);
        allocation.graph = keepsakes_of_capture();
        address = (void *)allocation.address;
    });
    return address;
}

void *verifier_allocate(size_t size) { return allocate_for_framework(MemoryKind::DEVICE, size); }
void *verifier_allocate_pinned(size_t size) { return allocate_for_framework(MemoryKind::PINNED, size); }

void verifier_free(void *address, void *const *handles, size_t stream_count) {
    if (is_forked || !address) return;
    auto free_it = [&] {
        Allocation *allocation = live_allocation_at(address);
        if (!allocation) return; // the device has been reset
        if (stream_count && !keepsakes_of_capture() && !lasting_error) {
            Stream &stream = stream_of(handles[0]);
            Clock horizon;
            for (size_t i = 0; i < stream_count; i++) horizon.join(stream_of(handles[i]).horizon());
            if (auto conflict = allocation->history.conflict(horizon, Mode::FREE, allocation->whole()))
                report_conflict({"the allocator", current_site(), stream.timeline.origin, {}}, Mode::FREE, *allocation,
                                *conflict);
        }
        release_after_graphs(*allocation);
    };
    if (as_work("cudaFree", free_it)) quietly("cudaFree", free_it);
}

bool verifier_is_ordered(const void *address, void *stream) {
    bool is_ordered = true;
    quietly("verifier_is_ordered", [&] {
        if (const Allocation *allocation = live_allocation_at(address))
            is_ordered = !allocation->history.conflict(stream_of(stream).horizon(), Mode::FREE, allocation->whole());
    });
    return is_ordered;
}

void *verifier_host_alias(const void *address) {
    std::lock_guard locked(device_lock);
    const Allocation *allocation = live_allocation_at(address);
    return allocation ? allocation->alias((uint64_t)address) : (void *)address;
}

void verifier_name(const void *address, const char *name, uint32_t element_size) {
    std::lock_guard locked(device_lock);
    Allocation *allocation = live_allocation_at(address);
    if (!allocation) return;
    // Findings count bytes and elements from the allocation's start, which a view's name would belie.
    bool is_view = name[0] && allocation->address != (uint64_t)address;
    rename(*allocation, is_view ? (std::string("the storage of `") + name + "`").c_str() : name, element_size);
}

void *verifier_lend(void *data, size_t size, const char *name, bool is_hidden) {
    void *address = nullptr;
    quietly("verifier_lend", [&] { address = (void *)adopt(MemoryKind::LENT, data, size, name, is_hidden).address; });
    return address;
}

void verifier_take_back(void *address) {
    std::lock_guard locked(device_lock);
    Allocation *allocation = live_allocation_at(address);
    if (allocation && allocation->kind == MemoryKind::LENT) disown(*allocation);
}

static void use_span(Step &step, const VerifierSpan &span) {
    if (!allocation_at((uint64_t)span.address)) return;
    const Operation &operation = *step.operation;
    Rows rows{(uint64_t)span.address, span.size, span.rows ? span.rows : 1, span.pitch};
    Mode mode = span.use == VERIFIER_WRITES ? Mode::WRITE : Mode::READ;
    Ranges ranges;
    rows.add_to(ranges);
    step.touch(*checked_allocation(rows.address, rows.extent(), operation.title, operation.site, mode), mode, ranges);
    if (span.use == VERIFIER_READS) check_initialised(ranges, SIM_USE_OPERAND, operation.title, operation.site);
    if (span.use == VERIFIER_SHOWS)
        check_initialised(ranges, SIM_USE_COMPARED, "the host, through " + operation.title, operation.site);
    if (span.use == VERIFIER_WRITES) mark_initialised(ranges);
}

static std::string title_of_operation(const std::string &name) {
    return name.find(' ') == name.npos ? "`" + name + "`" : name;
}

int verifier_operation(const char *name, void *handle, const VerifierSpan *spans, size_t span_count) {
    return as_work(name, [&] {
        Stream &stream = stream_of(handle);
        if (stream.capture) return; // its replay announces it again
        count(FRAMEWORK_CALLS);
        stream.in_order([&] {
            Step step(stream.timeline, title_of_operation(name), current_site());
            for (bool writes : {false, true})
                for (const VerifierSpan *span = spans; span != spans + span_count; span++)
                    if ((span->use == VERIFIER_WRITES) == writes) use_span(step, *span);
        });
    });
}

bool verifier_capture(const char *name, void *handle, void (*replay)(void *, void *), void (*release)(void *),
                      void *context) {
    bool is_captured = false;
    quietly(name, [&] { is_captured = stream_of(handle).capture != nullptr; });
    if (!is_captured) return false;
    as_work(name, [&] {
        std::shared_ptr<void> kept(context, [release](void *context) {
            if (release) after_call([=] { release(context); });
        });
        auto run = [replay, kept](Step &step) {
            void *own = (void *)streams.add(std::make_shared<Stream>(step.timeline));
            device_lock.unlock();
            replay(kept.get(), own);
            device_lock.lock();
            streams.remove(own);
        };
        stream_of(handle).submit({cudaGraphNodeTypeKernel, title_of_operation(name), current_site(), run});
    });
    return true;
}

void verifier_lack(const char *what) {
    as_work("verifier_lack", [&] { lack(what); });
}

void verifier_describe(const char *sentence) {
    std::lock_guard locked(device_lock);
    circumstance = sentence ? sentence : "";
}

void verifier_set_locator(bool (*locate)(const char **, uint32_t *)) { locator = locate; }

void verifier_connect(const char *path) {
    std::lock_guard locked(device_lock);
    use_server(path);
}

int verifier_choose_card(const char *name) {
    return quietly("verifier_choose_card", [&] { choose_card(name); });
}

static uint64_t bytes_live_before;

void verifier_allow(const VerifierAllowance *given) {
    std::lock_guard locked(device_lock);
    allowance = {given->order, given->is_quiet, given->budget, 0, std::nullopt};
    if (given->seconds)
        allowance.deadline =
            std::chrono::steady_clock::now() + std::chrono::microseconds((int64_t)(given->seconds * 1e6));
    last_error = lasting_error = cudaSuccess;
    forget_problems();
    bytes_live_before = memory_in_use.bytes;
}

void verifier_counts(VerifierCounts *counts) {
    std::lock_guard locked(device_lock);
    *counts = {counted(LAUNCHES),     counted(FRAMEWORK_CALLS), counted(LIBRARY_CALLS),
               counted(DEVICE_CALLS), memory_in_use.bytes,      memory_in_use.allocations};
}

void verifier_compare(const void *address, size_t size, const char *name) {
    quietly("verifier_compare", [&] {
        uint64_t start = (uint64_t)address;
        check_initialised({{start, start + size}}, SIM_USE_COMPARED, std::string("the compared output `") + name + "`",
                          nullptr);
    });
}

void verifier_check_leak(const char *function) {
    std::lock_guard locked(device_lock);
    if (memory_in_use.bytes <= bytes_live_before) return;
    const Allocation &newest = *newest_allocation();
    std::string text = std::string("Each call of `") + function + "` keeps " +
                       grouped(memory_in_use.bytes - bytes_live_before) + " more bytes, such as " + newest.title() +
                       ". Free them, or allocate them once.";
    report_finding({"leak", text, function, newest.places(), {}});
}

const char *verifier_take(bool claims) {
    static LASTING(taken, std::string);
    std::lock_guard locked(device_lock);
    taken = take_news() ? tell({"take", claims ? "claim" : ""}).front() : R"({"findings": [], "problems": []})";
    return taken.c_str();
}
