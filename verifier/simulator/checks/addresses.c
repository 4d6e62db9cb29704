/* `out_of_bounds`, `misaligned` and `use_after_free`: accesses that the machine would not make. */
#include "findings.h"

#define NEAR (1 << 24) /* an address further than this from every buffer is not blamed on one */

/* The array that an address was probably meant to be in. */
typedef struct {
    const void *identity; /* NULL where there is none */
    const Buffer *buffer;
    bool is_dynamic;
    s64 offset;
    u64 size;
} Meant;

static u64 distance(const Buffer *buffer, u64 address) {
    u64 start = buffer->given.address, end = start + buffer->given.size;
    return address < start ? start - address : address >= end ? address - end + 1 : 0;
}

/* A kernel's arguments and variables are small, and lie wherever the host put them. */
static bool is_near(const Buffer *buffer, u64 address) {
    return !buffer->is_freed && distance(buffer, address) <= (buffer->own ? 1024 : NEAR);
}

static const Buffer *nearest_buffer(const SimMachine *machine, u64 address) {
    u32 next = buffer_position(machine, address);
    const Buffer *nearest = NULL;
    for (u32 i = next - !!next; i <= next && i < machine->buffer_count; i++) {
        const Buffer *buffer = machine->buffers[i];
        if (is_near(buffer, address) && (!nearest || distance(buffer, address) < distance(nearest, address)))
            nearest = buffer;
    }
    return nearest;
}

static Meant meant(Warp *w, const Instruction *in, u32 lane, Stray why, u64 address) {
    const Launch *launch = w->launch;
    bool is_shared = in_window(address, SHARED_WINDOW);
    if (is_shared || in_window(address, LOCAL_WINDOW)) {
        Bounds bounds;
        if (!find_bounds(w, lane, address, &bounds)) return (Meant){0};
        const SharedVariable *variables = ITEMS(SharedVariable, launch->image, launch->image->shared);
        const SharedVariable *variable = &variables[((u32)bounds.address >> SHARED_OFFSET_BITS) % SHARED_TAGS];
        return (Meant){is_shared ? variable : (const void *)launch, NULL, is_shared && variable->is_dynamic,
                       address - bounds.address, bounds.size};
    }
    const Buffer *buffer = why != STRAY_OUTSIDE      ? buffer_at(launch->machine, address)
                           : launch->homes[in->home] ? launch->homes[in->home]
                                                     : nearest_buffer(launch->machine, address);
    return buffer ? (Meant){buffer, buffer, false, address - buffer->given.address, buffer->given.size} : (Meant){0};
}

static void say_nowhere(Finding *finding, const Launch *launch, u64 address) {
    u32 rank_field = in_window(address, SHARED_WINDOW) ? (u32)address >> SHARED_RANK_SHIFT : 0;
    if (rank_field > launch->cluster_blocks && rank_field <= INT8_MAX && launch->cluster_blocks > 1) {
        say(finding, " of the block with rank %u, in a cluster of %s.", rank_field - 1,
            counted(launch->cluster_blocks, "block").text);
        advise(finding, "A rank counts within the cluster, and is not `blockIdx`.");
        return;
    }
    if (in_window(address, SHARED_WINDOW) || in_window(address, LOCAL_WINDOW)) {
        say(finding, " at a %s address, which is in no array.", in_window(address, SHARED_WINDOW) ? "shared" : "local");
        return;
    }
    say(finding, " at the address %#llx, which is in no buffer that the kernel was given.",
        (unsigned long long)address);
    advise(finding, "Is the pointer null, freed or the host's?");
}

static void say_outside(Finding *finding, const Meant *array, const char *element) {
    if (array->is_dynamic && !array->size) {
        say(finding, ", and the launch asked for none.");
        advise(finding, "Give it `shared_memory`, or a size in `<<<>>>`.");
        return;
    }
    say(finding, ", which has %s. That is %s%s%s.", counted(array->size, "byte").text,
        array->offset < 0 ? "before its start" : "past its end", element[0] ? ", at " : "", element);
    advise(finding, "Check the index against the size, or mask the threads that are beyond it.");
}

void addresses_stray(Warp *w, const Instruction *in, u32 lane, Stray why, Deed deed, u64 address, u32 size) {
    const char *kinds[] = {
        [STRAY_OUTSIDE] = "out_of_bounds", [STRAY_MISALIGNED] = "misaligned", [STRAY_READ_ONLY] = "out_of_bounds",
        [STRAY_FREED] = "use_after_free",  [STRAY_EXITED] = "use_after_free", [STRAY_NOT_ATOMIC] = "out_of_bounds"};
    Meant array = meant(w, in, lane, why, address);
    /* A line that follows pointers may reach any number of buffers, and has one fault. */
    const void *subject = array.buffer && !w->launch->homes[in->home] ? NULL : array.identity;
    Finding *finding = new_finding(w, 1u << lane, kinds[why], in, NULL, subject);
    if (!finding) return;
    say(finding, "%s %s %s", opening(w, in, lane).text, verb(deed), counted(size, "byte").text);
    if (!array.identity) return say_nowhere(finding, w->launch, address);

    Array names = array.buffer                        ? buffer_array(w->launch, array.buffer)
                  : in_window(address, SHARED_WINDOW) ? shared_array(w->launch, array.identity)
                                                      : array_at(w->launch, &w->local, NULL);
    Words element = element_name(&names, array.offset, in->width);
    name_memory(finding, names.name.text);
    say(finding, " at byte %s of %s", grouped(array.offset).text, names.title.text);
    if (why != STRAY_OUTSIDE && element.text[0]) say(finding, ", at %s", element.text);
    switch (why) {
    case STRAY_NONE:
    case STRAY_OUTSIDE: say_outside(finding, &array, element.text); break;
    case STRAY_READ_ONLY: say(finding, ", which is read-only."); break;
    case STRAY_MISALIGNED:
        say(finding, ". The address must be a multiple of %u, and is %u past one.", size, (u32)(address % size));
        advise(finding, "Align the array and its rows, or use narrower accesses.");
        break;
    case STRAY_FREED:
        say(finding, ", which has been freed.");
        advise(finding, "Free it only after the last work that uses it.");
        break;
    case STRAY_EXITED:
        say(finding, ", in a block of its cluster that has exited.");
        advise(finding, "End the kernel with `cluster.sync()`.");
        break;
    case STRAY_NOT_ATOMIC:
        say(finding, ". A GPU has no atomics on local memory.");
        advise(finding, "Only its own thread can reach that, so use plain arithmetic.");
    }
    if (array.buffer) say_history(finding, w->launch->machine, array.buffer->given.tag, false);
    if (why == STRAY_FREED) say_history(finding, w->launch->machine, array.buffer->given.tag, true);
}

void addresses_off_surface(Warp *w, const Instruction *in, u32 lane, Deed deed, u32 axis, s64 coordinate, u64 end) {
    static const char *const NAMES[] = {"x", "y", "z", "layer"};
    static const char *const UNITS[] = {"byte", "row", "slice", "layer"};
    Finding *finding = new_finding(w, 1u << lane, "out_of_bounds", in, NULL, NULL);
    if (!finding) return;
    say(finding, "%s %s a surface at %s = %s, and it has %s%s.", opening(w, in, lane).text, verb(deed), NAMES[axis],
        grouped(coordinate).text, counted(end, UNITS[axis]).text, axis ? "" : " in a row");
    advise(finding, "Check the coordinates against its sizes, or give the access another `cudaSurfaceBoundaryMode`.");
}
