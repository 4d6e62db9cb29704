/* How a check says what it found. */
#pragma once
#include "machine/machine.h"

/* A short text by value, so that one call can word several things: `say(f, "%s", place_name(launch, in).text)`. */
typedef struct {
    char text[240];
} Words;

Words words(const char *format, ...);
Words grouped(s64 number);                                /* 1,024 */
Words counted(u64 count, const char *noun);               /* 1 byte, 2 bytes */
Words place_name(const SimKernel *, const Instruction *); /* k.cu:3 */
Words host_place_name(const SimPlace *);
Words thread_name(const Launch *, u32 block, u32 thread); /* thread 5 of block (1, 0) */
Words lane_name(const Warp *, u32 lane);
Words opening(const Warp *, const Instruction *, u32 lane); /* In `k` at k.cu:3, thread 5 of block 1 */
const char *verb(Deed);

/* An array, as a finding speaks of it. */
typedef struct {
    Words name;       /* x */
    Words title;      /* the shared variable `x` */
    u32 element_size; /* 0 where it is not known */
} Array;

Array buffer_array(const Launch *, const Buffer *); /* the launch may be NULL */
Array shared_array(const Launch *, const SharedVariable *);
const SharedVariable *shared_variable_at(const Launch *, u32 offset);
/* The array that holds a byte of memory. This turns the offset into one in that array. */
Array array_at(const Launch *, const Memory *, u64 *offset);
/* `x[200]`, or nothing where the array has no such name. `width` is that of the access. */
Words element_name(const Array *, s64 offset, u32 width);

/* A fault is told once for its kind, its lines and its subject. This counts the lanes among those that have it, and
 * gives a finding to word only the first time. `other` and `subject` may be NULL. */
Finding *new_finding(Warp *, u32 lanes, const char *kind, const Instruction *, const Instruction *other,
                     const void *subject);
/* The same, but a graver example replaces the words of a milder one, since its fix is the one that mends them all. */
Finding *graver_finding(Warp *, u32 lanes, const char *kind, const Instruction *, const Instruction *other,
                        const void *subject, u32 gravity);
void say(Finding *, const char *format, ...);
void advise(Finding *, const char *format, ...); /* the usual fix, which comes last */
void add_place(Finding *, const SimKernel *, const Instruction *);
void add_host_place(Finding *, const SimPlace *);
void name_memory(Finding *, const char *name);
/* Says where the buffer with this tag was allocated, or freed, if the caller knows. */
void say_history(Finding *, SimMachine *, u64 tag, bool freed);

/* For a fault that is found between launches. `deliver_finding` frees it. */
Finding *new_host_finding(const char *kind, const char *kernel);
void deliver_finding(SimMachine *, Finding *);
void deliver_findings(Launch *);
