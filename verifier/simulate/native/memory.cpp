#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <map>

#include "device.h"
#include "watch.h"

constexpr uint64_t RESERVATION_BYTES = 256ull << 30;
// The gap after an allocation is as large as the allocation, within these limits.
constexpr uint64_t LEAST_GAP = 64 << 10, MOST_GAP = 256 << 20;
// From this size on, memory is mapped, so that only the pages that are touched cost anything.
constexpr uint64_t LEAST_MAPPED = 32 << 20;
// Up to this size, new memory is all ones for the host too, as it is for kernels.
constexpr uint64_t MOST_FILLED = 256 << 10;
constexpr size_t DATA_ALIGNMENT = 512;
constexpr size_t REMEMBERED_FREES = 8192;
// Of managed allocations that count as uninitialised until they are first used. Each costs every step a system call.
constexpr uint64_t MOST_FRESH = 16, MOST_FRESH_BYTES = 16 << 20;

MemoryInUse memory_in_use;
static LASTING(allocations, std::map<uint64_t, Allocation>);
static LASTING(tagged, std::unordered_map<uint64_t, Allocation *>);
static LASTING(freed_addresses, std::deque<uint64_t>);
static LASTING(reservations, Ranges);
static uint64_t next_address;
static std::atomic<uint64_t> lowest_reserved{UINT64_MAX}, highest_reserved{0};
static LASTING(fresh_managed, std::deque<uint64_t>); // their tags

static uint64_t whole_pages(uint64_t size) { return (size + page_size() - 1) / page_size() * page_size(); }

static void *map_anonymous(void *address, size_t size, int protection) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void *mapped = mmap(address, size, protection, flags, -1, 0);
    return mapped == MAP_FAILED ? nullptr : mapped;
}

static uint64_t reserve_address(uint64_t size) {
    uint64_t taken = whole_pages(size + std::clamp(size, LEAST_GAP, MOST_GAP));
    if (reservations.empty() || reservations.back().end - next_address < taken) {
        uint64_t least = taken + LEAST_GAP, wanted = std::max(RESERVATION_BYTES, least);
        void *start;
        while (!(start = map_anonymous(nullptr, wanted, PROT_NONE))) { // as under `ulimit -v`
            if (wanted == least) throw std::bad_alloc();
            wanted = std::max(wanted / 16, least);
        }
        reservations.push_back({(uint64_t)start, (uint64_t)start + wanted});
        next_address = (uint64_t)start + LEAST_GAP;
        lowest_reserved = std::min(lowest_reserved.load(), reservations.back().start);
        highest_reserved = std::max(highest_reserved.load(), reservations.back().end);
        watch_for_faults();
    }
    next_address += taken;
    return next_address - taken;
}

bool may_be_device_address(uint64_t address) { return lowest_reserved <= address && address < highest_reserved; }

bool is_device_address(uint64_t address) {
    auto holds = [&](Range range) { return range.start <= address && address < range.end; };
    return std::any_of(reservations.begin(), reservations.end(), holds);
}

static uint8_t *device_bytes(size_t size) {
    void *data = nullptr;
    if (size >= LEAST_MAPPED)
        data = map_anonymous(nullptr, size, PROT_READ | PROT_WRITE);
    else if (posix_memalign(&data, DATA_ALIGNMENT, size))
        data = nullptr;
    if (!data) throw std::bad_alloc();
    return (uint8_t *)data;
}

// The mapping at `address` is the program's, and is closed while a stream may be using it. The other is ours.
static uint8_t *twice_mapped_bytes(uint64_t address, size_t size) {
    int file = memfd_create("verifier", MFD_CLOEXEC), protection = PROT_READ | PROT_WRITE;
    void *data = ftruncate(file, size) ? MAP_FAILED : mmap(nullptr, size, protection, MAP_SHARED, file, 0);
    bool is_mapped =
        data != MAP_FAILED && mmap((void *)address, size, protection, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
    close(file);
    if (!is_mapped) throw std::bad_alloc();
    return (uint8_t *)data;
}

static bool add_to_machine(const Allocation &allocation) {
    SimBuffer buffer{};
    buffer.address = allocation.address;
    buffer.size = allocation.size;
    buffer.data = allocation.data;
    buffer.tag = allocation.tag;
    buffer.element_size = allocation.element_size;
    buffer.is_writable = true;
    buffer.is_initialised = !allocation.is_untouched;
    allocation.name.copy(buffer.name, sizeof buffer.name - 1);
    return sim_add_buffer(machine(), &buffer);
}

static Allocation &record(MemoryKind kind, uint64_t address, size_t size, uint8_t *data, const char *name) {
    static uint64_t last_tag;
    Allocation &allocation = allocations[address];
    allocation.kind = kind;
    allocation.address = address;
    allocation.size = size;
    allocation.data = data;
    allocation.name = name;
    tagged[allocation.tag = ++last_tag] = &allocation;
    return allocation;
}

static void erase(Allocation &allocation) {
    tagged.erase(allocation.tag);
    allocations.erase(allocation.address);
}

Allocation &allocate(MemoryKind kind, size_t size) {
    refuse_if_forked();
    uint64_t room = kind == MemoryKind::DEVICE ? card().memory - std::min(card().memory, memory_in_use.device_bytes)
                                               : RESERVATION_BYTES;
    if (size > room)
        fail(cudaErrorMemoryAllocation, "it asks for " + grouped(size) + " bytes, and " + grouped(room) + " are free");
    uint64_t address = reserve_address(size);
    uint8_t *data = kind == MemoryKind::DEVICE ? device_bytes(size) : twice_mapped_bytes(address, whole_pages(size));
    Allocation &allocation = record(kind, address, size, data, "");
    allocation.made_at = current_site();
    bool is_fresh = kind == MemoryKind::MANAGED && size <= MOST_FRESH_BYTES;
    allocation.is_untouched = kind == MemoryKind::DEVICE || is_fresh;
    if (kind == MemoryKind::DEVICE && size <= MOST_FILLED) memset(data, 0xff, size);
    if (is_fresh) fresh_managed.push_back(allocation.tag);
    if (!add_to_machine(allocation)) throw std::bad_alloc();
    if (kind == MemoryKind::DEVICE) memory_in_use.device_bytes += size;
    memory_in_use.bytes += size;
    memory_in_use.allocations++;
    count(DEVICE_CALLS);
    return allocation;
}

// Its pages come to exist only when the host or the device first touches them.
static bool has_pages(const Allocation &allocation) {
    std::vector<unsigned char> is_there(whole_pages(allocation.size) / page_size());
    return mincore(allocation.data, allocation.size, is_there.data()) ||
           std::any_of(is_there.begin(), is_there.end(), [](unsigned char page) { return page & 1; });
}

void notice_used_managed_memory() {
    for (size_t left = fresh_managed.size(); left; left--) {
        Allocation *allocation = allocation_tagged(fresh_managed.front());
        fresh_managed.pop_front();
        if (!allocation || allocation->is_freed()) continue;
        if (left <= MOST_FRESH && !has_pages(*allocation)) {
            fresh_managed.push_back(allocation->tag);
            continue;
        }
        check_initialised(allocation->whole(), SIM_USE_OPERAND, "the host, through managed memory", nullptr);
        mark_initialised(allocation->whole());
        allocation->is_untouched = false;
    }
}

Allocation &adopt(MemoryKind kind, void *data, size_t size, const char *name, bool is_hidden) {
    uint64_t skew = (uint64_t)data % page_size(); // which keeps its alignment
    uint64_t address = is_hidden ? reserve_address(skew + size) + skew : (uint64_t)data;
    auto next = allocations.lower_bound(address);
    if (allocation_at(address) || (next != allocations.end() && next->first < address + std::max<size_t>(size, 1)))
        fail(cudaErrorHostMemoryAlreadyRegistered,
             kind == MemoryKind::LENT ? "" : "CUDA already knows some of that memory");
    Allocation &allocation = record(kind, address, size, (uint8_t *)data, name);
    if (kind == MemoryKind::REGISTERED) allocation.made_at = current_site();
    if (!add_to_machine(allocation)) {
        erase(allocation);
        fail(cudaErrorHostMemoryAlreadyRegistered);
    }
    return allocation;
}

Allocation &allocate_variable(size_t size) {
    uint64_t address = reserve_address(size);
    Allocation &allocation =
        record(MemoryKind::MANAGED, address, size, twice_mapped_bytes(address, whole_pages(size)), "");
    allocation.is_variable = true;
    if (!add_to_machine(allocation)) throw std::bad_alloc();
    return allocation;
}

Allocation &adopt_variable(const SimBuffer &variable) {
    Allocation *allocation = allocation_tagged(variable.tag);
    if (!allocation) allocation = &record(MemoryKind::VARIABLE, variable.address, variable.size, variable.data, "");
    allocation->name = variable.name;
    allocation->is_variable = true;
    return *allocation;
}

void disown(Allocation &allocation) {
    if (allocation.kind != MemoryKind::VARIABLE) {
        sim_free_buffer(machine(), allocation.address);
        sim_forget_buffer(machine(), allocation.address);
    }
    erase(allocation);
}

void release(Allocation &allocation, const Site *site) {
    sim_free_buffer(machine(), allocation.address);
    if (allocation.is_watched()) {
        stop_watching(allocation);
        munmap(allocation.data, whole_pages(allocation.size));
        map_anonymous((void *)allocation.address, whole_pages(allocation.size), PROT_NONE);
    } else {
        allocation.size >= LEAST_MAPPED ? (void)munmap(allocation.data, allocation.size) : free(allocation.data);
        memory_in_use.device_bytes -= allocation.size;
    }
    memory_in_use.bytes -= allocation.size;
    memory_in_use.allocations--;
    allocation.data = nullptr;
    allocation.freed_at = site;
    allocation.history = {};
    freed_addresses.push_back(allocation.address);
    if (freed_addresses.size() > REMEMBERED_FREES) {
        sim_forget_buffer(machine(), freed_addresses.front());
        erase(allocations.at(freed_addresses.front()));
        freed_addresses.pop_front();
    }
}

void rename(Allocation &allocation, const char *name, uint32_t element_size) {
    allocation.name = name;
    allocation.element_size = element_size;
    if (SimBuffer *buffer = sim_buffer_at(machine(), allocation.address)) {
        snprintf(buffer->name, sizeof buffer->name, "%s", name);
        buffer->element_size = element_size;
    }
}

static Allocation *allocation_before(uint64_t address) {
    auto after = allocations.upper_bound(address);
    return after == allocations.begin() ? nullptr : &std::prev(after)->second;
}

Allocation *allocation_at(uint64_t address) {
    Allocation *found = allocation_before(address);
    return found && (address < found->end() || address == found->address) ? found : nullptr;
}

Allocation *live_allocation_at(const void *address) {
    Allocation *found = allocation_at((uint64_t)address);
    return found && !found->is_freed() ? found : nullptr;
}

Allocation *allocation_tagged(uint64_t tag) {
    auto found = tagged.find(tag);
    return found == tagged.end() ? nullptr : found->second;
}

Allocation *checked_allocation(uint64_t address, uint64_t size, const std::string &title, const Site *site, Mode mode) {
    Allocation *found = allocation_at(address);
    if (found && !found->is_freed() && size <= found->end() - address) return found;
    if (!found && !is_device_address(address)) return nullptr;

    std::string doing = title + at(site) +
                        (mode == Mode::READ   ? " reads "
                         : mode == Mode::FREE ? " frees "
                                              : " writes ");
    if (found && found->is_freed()) {
        std::string text =
            doing + found->title() + ", after the free" + at(found->freed_at) + ". Free it once, after its last use.";
        report_finding({"use_after_free", text, title, {site->place()}, found->places()});
    } else if (found) {
        std::string text = doing + grouped(size) + " bytes from " + found->title_of(address) + ", which is " +
                           grouped(address + size - found->end()) +
                           " more than there are. Check its sizes, and the allocation's.";
        report_finding({"out_of_bounds", text, title, {site->place()}, found->places()});
    } else {
        std::string text =
            doing + "the device address " + hexadecimal(address) + ", which is in no allocation. Check its offset.";
        report_finding({"out_of_bounds", text, title, {site->place()}, {}});
    }
    fail(cudaErrorInvalidValue);
}

const Allocation *newest_allocation() {
    const Allocation *newest = nullptr;
    for (const auto &[address, allocation] : allocations)
        if (allocation.made_at && !allocation.is_freed() && (!newest || allocation.tag > newest->tag))
            newest = &allocation;
    return newest;
}

void free_all_memory() {
    std::vector<uint64_t> live;
    for (const auto &[address, allocation] : allocations)
        if (!allocation.is_freed() && !allocation.is_variable) live.push_back(address);
    for (uint64_t address : live) {
        Allocation &allocation = allocations.at(address);
        if (allocation.kind == MemoryKind::REGISTERED)
            disown(allocation);
        else if (allocation.kind == MemoryKind::DEVICE || allocation.is_watched())
            release(allocation, current_site());
    }
}

void add_memory_to_machine() {
    for (uint64_t address : freed_addresses) erase(allocations.at(address));
    freed_addresses.clear();
    for (const auto &[address, allocation] : allocations) add_to_machine(allocation);
}

std::string Allocation::title() const {
    if (!name.empty()) return name.find(' ') == name.npos ? "`" + name + "`" : name;
    const char *sort = kind == MemoryKind::MANAGED ? " managed" : is_on_host() ? " pinned" : "";
    return "the " + grouped(size) + sort + " bytes" + (at(made_at).empty() ? "" : " allocated" + at(made_at));
}

std::string Allocation::title_of(uint64_t inside) const {
    if (!element_size || name.empty()) return "byte " + grouped(inside - address) + " of " + title();
    return "`" + name + "[" + std::to_string((inside - address) / element_size) + "]`";
}

std::vector<Place> Allocation::places() const {
    std::vector<Place> found;
    for (const Site *site : {made_at, freed_at})
        if (site) found.push_back(site->place());
    return found;
}

SimPlace machine_place(const Site *site) {
    SimPlace place{};
    if (site) {
        site->place().file.copy(place.file, sizeof place.file - 1);
        place.line = site->place().line;
    }
    return place;
}

void Rows::add_to(Ranges &ranges) const {
    if (!extent()) return;
    if (pitch <= width) return ranges.push_back({address, address + extent()});
    for (uint64_t row = 0; row < count; row++) ranges.push_back({address + row * pitch, address + row * pitch + width});
}

Ranges tidied(Ranges ranges) {
    auto is_before = [](Range a, Range b) { return a.start < b.start; };
    if (!std::is_sorted(ranges.begin(), ranges.end(), is_before)) std::sort(ranges.begin(), ranges.end(), is_before);
    Ranges joined;
    for (Range range : ranges) {
        if (joined.empty() || joined.back().end < range.start)
            joined.push_back(range);
        else
            joined.back().end = std::max(joined.back().end, range.end);
    }
    return joined;
}

void check_initialised(const Ranges &ranges, SimUse use, const std::string &how, const Site *site) {
    for (Range range : ranges) {
        if (!sim_is_uninitialised(machine(), range.start, range.end - range.start, use)) continue;
        SimPlace place = machine_place(site);
        return sim_host_used(machine(), range.start, range.end - range.start, use, how.c_str(),
                             place.line ? &place : nullptr);
    }
}

void mark_initialised(const Ranges &ranges) {
    for (Range range : ranges) sim_host_wrote(machine(), range.start, range.end - range.start);
}
