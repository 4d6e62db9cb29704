// The memory that kernels can use.
//
// Its addresses come from a reserved space that the host cannot touch, with a gap around each allocation, and none is
// used twice. The bytes lie elsewhere. Pinned and managed memory is mapped at its address too.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "order.h"

enum class MemoryKind {
    DEVICE,
    MANAGED,
    PINNED,
    REGISTERED, // the program's own, by cudaHostRegister
    LENT,       // a framework's own, standing for device memory
    VARIABLE,   // `__device__` or `__constant__`, which the machine owns
};

// What a graph needs for as long as any copy of it lives.
using Keepsakes = std::vector<std::shared_ptr<void>>;

struct Allocation {
    MemoryKind kind;
    uint64_t address, size;
    uint8_t *data;
    uint64_t tag = 0;
    unsigned flags = 0; // as cudaHostAlloc was given them
    std::string name;
    uint32_t element_size = 0;
    const Site *made_at = nullptr, *freed_at = nullptr;
    bool is_variable = false;       // of a module, which no call frees
    bool is_untouched = false;      // nothing has written any of it
    std::weak_ptr<Keepsakes> graph; // that was being captured when it was made
    History history;

    uint64_t end() const { return address + size; }
    Ranges whole() const { return {{address, end()}}; }
    bool is_freed() const { return freed_at; }
    bool is_on_host() const { return kind == MemoryKind::PINNED || kind == MemoryKind::REGISTERED; }
    // Whether the host's own accesses to it are checked against the streams'.
    bool is_watched() const { return kind == MemoryKind::PINNED || kind == MemoryKind::MANAGED; }
    // Where the host finds one of its bytes.
    uint8_t *alias(uint64_t inside) const { return data + (inside - address); }

    // "`x`", or "the 256 bytes allocated at app.cu:7"
    std::string title() const;
    // "`x[3]`", or "byte 12 of the 256 bytes allocated at app.cu:7"
    std::string title_of(uint64_t inside) const;
    // Where it was allocated and freed.
    std::vector<Place> places() const;
};

Allocation &allocate(MemoryKind kind, size_t size);
// Before each step. The host's own writes to managed memory are not seen, so once anything has touched an allocation,
// all of it counts as written.
void notice_used_managed_memory();
// Makes known memory that has another owner. `is_hidden` gives it an address that the host cannot touch.
Allocation &adopt(MemoryKind kind, void *data, size_t size, const char *name, bool is_hidden);
// For a `__managed__` variable. It lasts for good.
Allocation &allocate_variable(size_t size);
Allocation &adopt_variable(const SimBuffer &variable);
// A later use of it is a finding.
void release(Allocation &allocation, const Site *site);
// Leaves no trace of memory that was adopted.
void disown(Allocation &allocation);
void rename(Allocation &allocation, const char *name, uint32_t element_size);

// The allocation that holds an address, which may have been freed lately.
Allocation *allocation_at(uint64_t address);
Allocation *live_allocation_at(const void *address);
Allocation *allocation_tagged(uint64_t tag);
// Whether an address lies in the reserved space, in an allocation or not.
bool is_device_address(uint64_t address);
// A quick first look, which needs no lock.
bool may_be_device_address(uint64_t address);
// The allocation that an operation may use these bytes of, or NULL for the host's ordinary memory. If they were freed
// or run past its end, that is a finding, and this fails.
Allocation *checked_allocation(uint64_t address, uint64_t size, const std::string &title, const Site *site, Mode mode);

struct MemoryInUse {
    uint64_t device_bytes, bytes, allocations;
};
extern MemoryInUse memory_in_use;

// Of those from cudaMalloc and its kin that are live.
const Allocation *newest_allocation();
void free_all_memory();
void add_memory_to_machine();
SimPlace machine_place(const Site *site);

// Rows of bytes that start a pitch apart.
struct Rows {
    uint64_t address, width, count = 1, pitch = 0;

    uint64_t extent() const { return count && width ? (count - 1) * pitch + width : 0; }
    void add_to(Ranges &ranges) const;
};
// Puts them in order, and joins those that meet.
Ranges tidied(Ranges ranges);
// Gives at most one `uninitialised` finding. `how` completes "... reaches ".
void check_initialised(const Ranges &ranges, SimUse use, const std::string &how, const Site *site);
void mark_initialised(const Ranges &ranges);
