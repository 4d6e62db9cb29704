/* What a buffer held before a launch wrote it, page by page, for as long as workers.c may have to put it back. */
#include <sched.h>

#include "machine.h"

enum { PAGE_BYTES = 4096 };
typedef enum { UNTOUCHED, SAVING, SAVED } State;

/* Each array is as large as what it saves. */
struct Backup {
    u8 *states, *data, *changed;
    Origin *origins;
    bool had_changed, had_origins;
};

static u64 page_count(const Buffer *buffer) { return buffer->given.size / PAGE_BYTES + 1; }
static u64 bytes_in(const Buffer *buffer, u64 page) { return MIN(PAGE_BYTES, buffer->given.size - page * PAGE_BYTES); }

void free_backup(Buffer *buffer) {
    Backup *backup = buffer->backup;
    if (!backup) return;
    u64 size = buffer->given.size;
    free_pages(backup->states, page_count(buffer)), free_pages(backup->data, size);
    free_pages(backup->changed, size), free_pages(backup->origins, size + sizeof(Origin));
    free(backup);
    buffer->backup = NULL;
}

/* It comes before the launch's first write to the buffer, so the check's tables are still as they were. */
static Backup *new_backup(Buffer *buffer) {
    Backup *backup = calloc(1, sizeof *backup);
    if (!backup) return NULL;
    u64 size = buffer->given.size;
    *backup = (Backup){blank_pages(page_count(buffer)), blank_pages(size), .had_changed = buffer->definedness.changed,
                       .had_origins = buffer->definedness.origins};
    if (backup->had_changed) backup->changed = blank_pages(size);
    if (backup->had_origins) backup->origins = blank_pages(size + sizeof(Origin));
    __atomic_store_n(&buffer->backup, backup, __ATOMIC_RELEASE);
    return backup;
}

static bool is_whole(const Backup *backup) {
    return backup && backup->states && backup->data && (backup->changed || !backup->had_changed) &&
           (backup->origins || !backup->had_origins);
}

/* A table that was missing was all zeros. */
static void copy_table(void *table, void *saved, u64 start, u64 bytes, bool is_restoring) {
    if (!is_restoring && saved) memcpy((u8 *)saved + start, (u8 *)table + start, bytes);
    if (is_restoring && saved) memcpy((u8 *)table + start, (u8 *)saved + start, bytes);
    if (is_restoring && table && !saved) memset((u8 *)table + start, 0, bytes);
}

static void copy_page(Buffer *buffer, u64 page, bool is_restoring) {
    const Backup *backup = buffer->backup;
    u64 start = page * PAGE_BYTES, bytes = bytes_in(buffer, page);
    copy_table(buffer->given.data, backup->data, start, bytes, is_restoring);
    copy_table(backup->changed || is_restoring ? buffer->definedness.changed : NULL, backup->changed, start, bytes,
               is_restoring);
    copy_table(backup->origins || is_restoring ? buffer->definedness.origins : NULL, backup->origins, start,
               (bytes + 3) / 4 * sizeof(Origin), is_restoring);
}

static void save(Buffer *buffer, u64 page) {
    u8 *state = &buffer->backup->states[page], untouched = UNTOUCHED;
    if (__atomic_load_n(state, __ATOMIC_ACQUIRE) == SAVED) return;
    if (__atomic_compare_exchange_n(state, &untouched, SAVING, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
        copy_page(buffer, page, false);
        __atomic_store_n(state, SAVED, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(state, __ATOMIC_ACQUIRE) != SAVED) sched_yield();
}

void back_up(const Access *access) {
    Buffer *buffer = access->memory->buffer;
    Launch *launch = access->w->launch;
    Backup *backup = __atomic_load_n(&buffer->backup, __ATOMIC_ACQUIRE);
    if (!backup) {
        pthread_mutex_lock(&launch->lock);
        backup = buffer->backup ?: new_backup(buffer);
        pthread_mutex_unlock(&launch->lock);
    }
    if (!is_whole(backup)) return go_alone(access->w->worker);
    if (access->span <= PAGE_BYTES) {
        save(buffer, access->start / PAGE_BYTES), save(buffer, (access->start + access->span - 1) / PAGE_BYTES);
        return;
    }
    EACH_LANE(l, access->lanes)
        save(buffer, offset_of(access, l) / PAGE_BYTES),
            save(buffer, (offset_of(access, l) + access->size - 1) / PAGE_BYTES);
}

void restore(Buffer *buffer) {
    for (u64 page = 0; is_whole(buffer->backup) && page < page_count(buffer); page++)
        if (buffer->backup->states[page] == SAVED) copy_page(buffer, page, true);
    free_backup(buffer);
}
