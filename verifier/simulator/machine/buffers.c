/* The machine, and its table of buffers. */
#include <sys/mman.h>

#include "machine.h"

void *blank_pages(u64 bytes) {
    if (bytes < MAPPED_FROM) return calloc(1, MAX(bytes, 1));
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void free_pages(void *pages, u64 bytes) {
    if (bytes < MAPPED_FROM)
        free(pages);
    else if (pages)
        munmap(pages, bytes);
}

SimMachine *sim_create(const SimCard *card, const SimListener *listener) {
    SimMachine *machine = calloc(1, sizeof *machine);
    if (!machine) return NULL;
    *machine = (SimMachine){*card, *listener, .stack_limit = 1 << 10, .heap_limit = 8 << 20};
    pthread_mutex_init(&machine->origins.lock, NULL);
    return machine;
}

void sim_destroy(SimMachine *machine) {
    while (machine->modules) sim_destroy_module(machine->modules);
    while (machine->buffer_count) remove_buffer(machine, machine->buffers[machine->buffer_count - 1]);
    free_origins(&machine->origins);
    free(machine->buffers), free(machine->spans), free(machine);
}

void sim_set_limits(SimMachine *machine, u64 stack_bytes, u64 heap_bytes) {
    machine->stack_limit = stack_bytes;
    machine->heap_limit = heap_bytes;
}

u32 buffer_position(const SimMachine *machine, u64 address) {
    u32 low = 0, high = machine->buffer_count;
    while (low < high) {
        const SimBuffer *middle = &machine->buffers[(low + high) / 2]->given;
        if (middle->address + middle->size <= address)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

Buffer *buffer_at(const SimMachine *machine, u64 address) {
    u32 position = buffer_position(machine, address);
    Buffer *buffer = position < machine->buffer_count ? machine->buffers[position] : NULL;
    return buffer && buffer->given.address <= address ? buffer : NULL;
}

static void release(Buffer *buffer) {
    free_definedness(&buffer->definedness);
    free_pages(buffer->own, buffer->own_bytes);
    buffer->own = NULL, buffer->is_freed = true;
}

void remove_buffer(SimMachine *machine, Buffer *buffer) {
    u32 position = buffer_position(machine, buffer->given.address);
    memmove(machine->buffers + position, machine->buffers + position + 1,
            (--machine->buffer_count - position) * sizeof(Buffer *));
    release(buffer);
    free(buffer);
}

bool sim_add_buffer(SimMachine *machine, const SimBuffer *given) {
    if (!given->size) return true;
    u32 position = buffer_position(machine, given->address), end = position;
    for (; end < machine->buffer_count && machine->buffers[end]->given.address < given->address + given->size; end++)
        if (!machine->buffers[end]->is_freed) return false;
    while (end-- > position) remove_buffer(machine, machine->buffers[position]);
    if (machine->buffer_count == machine->buffer_capacity) {
        Buffer **larger = realloc(machine->buffers, (2 * machine->buffer_count + 16) * sizeof *larger);
        if (!larger) return false;
        machine->buffers = larger, machine->buffer_capacity = 2 * machine->buffer_count + 16;
    }
    Buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) return false;
    buffer->given = *given;
    buffer->definedness =
        (Definedness){given->size, given->is_initialised ? 0 : 0xff, .unwritten = !given->is_initialised};
    memmove(machine->buffers + position + 1, machine->buffers + position,
            (machine->buffer_count++ - position) * sizeof buffer);
    machine->buffers[position] = buffer;
    return true;
}

/* The gaps keep an overrun from landing in a neighbour. */
Buffer *add_own_buffer(SimMachine *machine, SimBuffer given, u32 alignment) {
    u64 gap = given.address ? 0 : 1024, bytes = given.size + 2 * gap + alignment;
    u8 *own = blank_pages(bytes);
    if (!own) return NULL;
    given.data = own + gap + -(u64)(own + gap) % alignment;
    given.address = given.address ?: (u64)given.data;
    if (!given.size || !sim_add_buffer(machine, &given)) return free_pages(own, bytes), NULL;
    Buffer *buffer = buffer_at(machine, given.address);
    buffer->own = own, buffer->own_bytes = bytes;
    return buffer;
}

SimBuffer *sim_buffer_at(SimMachine *machine, u64 address) {
    Buffer *buffer = buffer_at(machine, address);
    return buffer && !buffer->is_freed ? &buffer->given : NULL;
}

void sim_free_buffer(SimMachine *machine, u64 address) {
    Buffer *buffer = buffer_at(machine, address);
    if (buffer && buffer->given.address == address) release(buffer);
}

void sim_forget_buffer(SimMachine *machine, u64 address) {
    Buffer *buffer = buffer_at(machine, address);
    if (buffer && buffer->given.address == address) remove_buffer(machine, buffer);
}
