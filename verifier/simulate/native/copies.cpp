#include "copies.h"

#include <cstring>

#include "arrays.h"
#include "device.h"

Copy flat_copy(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
    return {{(uint64_t)to, size}, {(uint64_t)from, size}, {size, 1, 1}, kind};
}

Copy copy_of_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                  cudaMemcpyKind kind) {
    return {{(uint64_t)to, to_pitch}, {(uint64_t)from, from_pitch}, {width, height, 1}, kind};
}

// The position's x is in bytes.
static Pitched side_at(const void *array, cudaPitchedPtr memory, cudaPos position, cudaExtent extent) {
    if (array) return arrays[array].box(position, extent);
    size_t slice = memory.pitch * memory.ysize;
    return {(uint64_t)memory.ptr + position.z * slice + position.y * memory.pitch + position.x, memory.pitch, slice};
}

// An array's positions count its texels, and so does the extent if either side is one.
Copy copy_of(const cudaMemcpy3DParms *parameters) {
    demand(parameters, "its parameters are null");
    cudaMemcpy3DParms given = *parameters;
    demand(!(given.dstArray && given.dstPtr.ptr) && !(given.srcArray && given.srcPtr.ptr),
           "a side is both an array and a pointer");
    size_t to_texel = given.dstArray ? arrays[given.dstArray].format.bytes() : 1;
    size_t from_texel = given.srcArray ? arrays[given.srcArray].format.bytes() : 1;
    demand(!given.dstArray || !given.srcArray || to_texel == from_texel, "its arrays' texels differ in size");
    given.dstPos.x *= to_texel, given.srcPos.x *= from_texel, given.extent.width *= std::max(to_texel, from_texel);
    Copy copy{side_at(given.dstArray, given.dstPtr, given.dstPos, given.extent),
              side_at(given.srcArray, given.srcPtr, given.srcPos, given.extent), given.extent, given.kind};
    if (copy.extent.height == 1 && copy.extent.depth == 1) copy.to.pitch = copy.from.pitch = copy.extent.width;
    return copy;
}

Copy copy_of(const CUDA_MEMCPY3D *given) {
    demand(given, "its parameters are null");
    cudaExtent extent{given->WidthInBytes, given->Height, given->Depth};
    void *to = given->dstMemoryType == CU_MEMORYTYPE_HOST ? given->dstHost : (void *)given->dstDevice;
    void *from = given->srcMemoryType == CU_MEMORYTYPE_HOST ? (void *)given->srcHost : (void *)given->srcDevice;
    return {
        side_at(given->dstMemoryType == CU_MEMORYTYPE_ARRAY ? given->dstArray : nullptr,
                {to, given->dstPitch, 0, given->dstHeight}, {given->dstXInBytes, given->dstY, given->dstZ}, extent),
        side_at(given->srcMemoryType == CU_MEMORYTYPE_ARRAY ? given->srcArray : nullptr,
                {from, given->srcPitch, 0, given->srcHeight}, {given->srcXInBytes, given->srcY, given->srcZ}, extent),
        extent, cudaMemcpyDefault};
}

Copy copy_of(const CUDA_MEMCPY2D *given) {
    demand(given, "its parameters are null");
    CUDA_MEMCPY3D slice{};
    slice.srcMemoryType = given->srcMemoryType, slice.dstMemoryType = given->dstMemoryType;
    slice.srcHost = given->srcHost, slice.srcDevice = given->srcDevice, slice.srcArray = given->srcArray;
    slice.dstHost = given->dstHost, slice.dstDevice = given->dstDevice, slice.dstArray = given->dstArray;
    slice.srcXInBytes = given->srcXInBytes, slice.srcY = given->srcY, slice.srcPitch = given->srcPitch;
    slice.dstXInBytes = given->dstXInBytes, slice.dstY = given->dstY, slice.dstPitch = given->dstPitch;
    slice.WidthInBytes = given->WidthInBytes, slice.Height = given->Height, slice.Depth = 1;
    return copy_of(&slice);
}

void check_direction(cudaMemcpyKind kind, cudaMemcpyKind with_host) {
    if (kind != with_host && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
        fail(cudaErrorInvalidMemcpyDirection, "its kind has the variable or array on the host");
}

static bool is_empty(cudaExtent extent) { return !extent.width || !extent.height || !extent.depth; }

// Calls `visit` with the row and the slice.
template <class Visit>
static void for_each_row(cudaExtent extent, Visit visit) {
    for (size_t slice = 0; slice < extent.depth; slice++)
        for (size_t row = 0; row < extent.height; row++) visit(row, slice);
}

// One side, as it is found when the task runs.
struct Side {
    Side(Pitched rows, cudaExtent extent, const std::string &title, const Site *site, Mode mode)
        : rows(rows), extent(extent) {
        demand(rows.address, "an address is null");
        uint64_t size = address_of(extent.height - 1, extent.depth - 1) + extent.width - rows.address;
        allocation = checked_allocation(rows.address, size, title, site, mode);
    }

    uint64_t address_of(size_t row, size_t slice) const {
        return rows.address + slice * rows.slice_pitch + row * rows.pitch;
    }

    uint8_t *bytes_of(size_t row, size_t slice) const {
        return allocation ? allocation->alias(address_of(row, slice)) : (uint8_t *)address_of(row, slice);
    }

    bool is_on_host() const { return !allocation || allocation->is_on_host(); }

    Ranges ranges() const {
        Ranges found;
        for (size_t slice = 0; slice < extent.depth; slice++)
            Rows{address_of(0, slice), extent.width, extent.height, rows.pitch}.add_to(found);
        return tidied(std::move(found));
    }

    Pitched rows;
    cudaExtent extent;
    Allocation *allocation; // NULL for the host's ordinary memory
};

static void check_pitch(Pitched rows, size_t width) {
    if (rows.pitch < width)
        fail(cudaErrorInvalidPitchValue,
             "a pitch of " + grouped(rows.pitch) + " bytes is below the width of " + grouped(width));
}

static void check_copy(const Copy &copy) {
    if ((unsigned)copy.kind > cudaMemcpyDefault) fail(cudaErrorInvalidMemcpyDirection, "its kind is no cudaMemcpyKind");
    check_pitch(copy.to, copy.extent.width);
    check_pitch(copy.from, copy.extent.width);
    if (is_empty(copy.extent)) return;
    Side to(copy.to, copy.extent, current_call->title(), current_site(), Mode::WRITE);
    Side from(copy.from, copy.extent, current_call->title(), current_site(), Mode::READ);
    bool is_within = copy.kind == cudaMemcpyDeviceToDevice;
    demand(to.allocation || !(is_within || copy.kind == cudaMemcpyHostToDevice),
           "its destination is not device memory");
    demand(from.allocation || !(is_within || copy.kind == cudaMemcpyDeviceToHost), "its source is not device memory");
}

// CUDA copies its pieces in any order. Onto itself, that does no harm.
static void check_overlap(const Side &to, const Side &from, const Operation &operation) {
    if (!to.allocation || to.allocation != from.allocation || to.rows.address == from.rows.address) return;
    if (auto address = first_shared_byte(to.ranges(), from.ranges())) {
        std::string text = operation.title + at(operation.site) + " both reads and writes " +
                           to.allocation->title_of(*address) + ", in no set order. Copy through another buffer.";
        report_finding({"race", text, operation.title, {operation.site->place()}, to.allocation->places()});
    }
}

static void run_copy(const Copy &copy, Step &step) {
    count(DEVICE_CALLS);
    if (is_empty(copy.extent)) return;
    const Operation &operation = *step.operation;
    Side to(copy.to, copy.extent, operation.title, operation.site, Mode::WRITE);
    Side from(copy.from, copy.extent, operation.title, operation.site, Mode::READ);
    check_overlap(to, from, operation);
    if (from.allocation) step.touch(*from.allocation, Mode::READ, from.ranges());
    if (to.allocation) step.touch(*to.allocation, Mode::WRITE, to.ranges());
    if (from.allocation && to.is_on_host())
        check_initialised(from.ranges(), SIM_USE_COPIED, "the host, through " + operation.title, operation.site);
    for_each_row(copy.extent, [&](size_t row, size_t slice) {
        memmove(to.bytes_of(row, slice), from.bytes_of(row, slice), copy.extent.width);
        if (to.is_on_host() || !from.allocation)
            sim_host_wrote(machine(), to.address_of(row, slice), copy.extent.width);
        else
            sim_host_copied(machine(), to.address_of(row, slice), from.address_of(row, slice), copy.extent.width);
    });
}

Task copy_task(const Copy &copy) {
    check_copy(copy);
    return task_of_call(cudaGraphNodeTypeMemcpy, [copy](Step &step) { run_copy(copy, step); });
}

static bool is_plain_device_memory(uint64_t address) {
    const Allocation *allocation = allocation_at(address);
    return allocation && !allocation->is_on_host() && allocation->kind != MemoryKind::MANAGED;
}

void copy_now(const Copy &copy) {
    Stream &stream = stream_of(nullptr);
    stream.submit(copy_task(copy));
    if (!is_plain_device_memory(copy.to.address) || !is_plain_device_memory(copy.from.address)) stream.wait_on_host();
}

void copy_on(const void *handle, const Copy &copy) {
    Stream &stream = stream_of(handle);
    stream.submit(copy_task(copy));
    const Allocation *to = allocation_at(copy.to.address), *from = allocation_at(copy.from.address);
    bool is_between_host_memories = to && to->is_on_host() && (!from || from->is_on_host());
    if (!stream.capture && (!to || is_between_host_memories)) stream.wait_on_host();
}

static Side side_of(const Fill &fill, const std::string &title, const Site *site) {
    Side side(fill.to, {fill.extent.width * fill.element_size, fill.extent.height, fill.extent.depth}, title, site,
              Mode::WRITE);
    demand(side.allocation, "its destination is not device memory");
    return side;
}

static void run_fill(const Fill &fill, Step &step) {
    count(DEVICE_CALLS);
    if (is_empty(fill.extent)) return;
    Side to = side_of(fill, step.operation->title, step.operation->site);
    step.touch(*to.allocation, Mode::WRITE, to.ranges());
    for_each_row(fill.extent, [&](size_t row, size_t slice) {
        uint8_t *bytes = to.bytes_of(row, slice);
        if (fill.element_size == 1) memset(bytes, fill.value, fill.extent.width);
        if (fill.element_size == 2) std::fill_n((uint16_t *)bytes, fill.extent.width, fill.value);
        if (fill.element_size == 4) std::fill_n((uint32_t *)bytes, fill.extent.width, fill.value);
    });
    mark_initialised(to.ranges());
}

Task fill_task(const Fill &fill) {
    demand(fill.element_size == 1 || fill.element_size == 2 || fill.element_size == 4,
           "an element has 1, 2 or 4 bytes");
    demand(fill.to.address % fill.element_size == 0, "its address is not aligned to an element");
    demand(fill.extent.height <= 1 || fill.to.pitch >= fill.extent.width * fill.element_size,
           "its pitch is below its width");
    if (!is_empty(fill.extent)) side_of(fill, current_call->title(), current_site());
    return task_of_call(cudaGraphNodeTypeMemset, [fill](Step &step) { run_fill(fill, step); });
}

// CUDA makes the host wait only for memory that the host can reach.
void fill_now(const Fill &fill) {
    Stream &stream = stream_of(nullptr);
    stream.submit(fill_task(fill));
    if (!stream.capture && !is_plain_device_memory(fill.to.address)) stream.wait_on_host();
}
