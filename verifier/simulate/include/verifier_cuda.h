/* What the simulated CUDA runtime offers a framework, beyond CUDA's own calls. Link against libverifier_cuda.so.
 *
 * Device memory cannot be touched at the addresses that kernels use. A framework that computes on the host asks for
 * the host's alias of an address, and announces what it reads and writes, so that its work takes its place in the
 * order of a stream.
 *
 * Any thread may call these. A stream is a cudaStream_t, and NULL is the legacy default stream. An `int` result is a
 * cudaError_t, which is not left for cudaGetLastError.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Memory ---- */

/* As cudaMalloc and cudaMallocHost, but allowed during a capture. NULL if they fail or `size` is 0. */
void *verifier_allocate(size_t size);
void *verifier_allocate_pinned(size_t size);
/* As a caching allocator frees: it waits for nothing, and the memory may be reused by the next work on any of these
 * streams, which are the one that it was allocated on and those of `record_stream`. Unfinished work on another stream
 * that is not ordered before the first of them is a `stream` finding. With no streams, nothing is checked. It also
 * takes pinned memory. While a graph lives, so does memory that was allocated or freed during its capture. In a forked
 * child it does nothing. */
void verifier_free(void *address, void *const *streams, size_t stream_count);

/* Whether all work so far on this allocation comes before the stream's next. */
bool verifier_is_ordered(const void *address, void *stream);

/* Where the host finds the byte that kernels know by this address. The rest of its allocation follows it, and both
 * have the same alignment up to 256 bytes. An address in no allocation is returned as it is. */
void *verifier_host_alias(const void *address);
/* For findings, which then say `name[200]`. An `element_size` of 0 takes the width of the access. */
void verifier_name(const void *address, const char *name, uint32_t element_size);

/* Lets kernels use the caller's own bytes, as initialised device memory, and gives the address that they know them by.
 * That is `data` itself, unless `is_hidden` asks for one that the host cannot touch. NULL if `data` is not hidden and
 * overlaps memory that kernels already know. */
void *verifier_lend(void *data, size_t size, const char *name, bool is_hidden);
/* Ends the loan at once, and leaves no trace of it. */
void verifier_take_back(void *address);

/* ---- Work that is done on the host ---- */

typedef enum {
    VERIFIER_READS,  /* a value that a kernel computed from uninitialised ones is a finding */
    VERIFIER_SHOWS,  /* reads for the program to see, as `.cpu()` does: any uninitialised value is a finding */
    VERIFIER_MOVES,  /* reads without looking at the values */
    VERIFIER_WRITES, /* the bytes become initialised */
} VerifierUse;

/* `rows` runs of `size` bytes that start `pitch` bytes apart. A `rows` of 0 means 1. */
typedef struct {
    const void *address; /* as kernels know it; one in no allocation is passed over */
    size_t size, rows, pitch;
    VerifierUse use;
} VerifierSpan;

/* One operation on a stream, such as "aten::add". Call it before or after the work. All reads come before the writes,
 * so an operand that is changed in place is listed twice. It counts as one of the framework's calls. */
int verifier_operation(const char *name, void *stream, const VerifierSpan *spans, size_t span_count);

/* If the stream is being captured, this adds a node to its graph and returns true. Each launch of the graph then calls
 * `replay`, which does the work and calls verifier_operation with the stream that it is given. `release`, which may
 * be NULL, is called once no graph has the node. Neither is called under the runtime's lock, and neither may throw. */
bool verifier_capture(const char *name, void *stream, void (*replay)(void *context, void *stream),
                      void (*release)(void *context), void *context);

/* ---- Reports ---- */

/* Fails the run: "The simulator lacks <what>." */
void verifier_lack(const char *what);

/* Ends each finding and problem from now on, until it is given NULL. It does not tell one finding from another. */
void verifier_describe(const char *sentence);

/* Findings name the line that allocated or launched. For that the runtime walks the C stack, which says nothing of a
 * Python caller. `locate` is asked at each allocation and operation, on the caller's thread and before any lock is
 * taken, so it must be quick. It returns false if it does not know. `*file` need only last until it is next asked on
 * that thread. A C or CUDA line of the user's on the stack is preferred to its answer. */
void verifier_set_locator(bool (*locate)(const char **file, uint32_t *line));

/* The rest is for verifier/simulate/process.py, which Python code should use instead. */

typedef struct {
    uint32_t order;  /* of blocks, warps and lanes, as in SimLaunch */
    uint64_t budget; /* of work, for all launches from now on together; 0 for none */
    double seconds;  /* likewise */
    bool is_quiet;   /* `printf` in a kernel prints nothing */
} VerifierAllowance;

typedef struct {
    uint64_t launches, framework_calls, library_calls;
    uint64_t device_calls;                 /* allocations, copies and so on */
    uint64_t live_bytes, live_allocations; /* from cudaMalloc and its kin */
} VerifierCounts;

/* The server's socket, where the environment names none. */
void verifier_connect(const char *path);
/* By its name in cards.py. Memory stays, and code is loaded anew. */
int verifier_choose_card(const char *name);
/* It also clears CUDA's errors, those that a GPU would keep for good too. */
void verifier_allow(const VerifierAllowance *allowance);
void verifier_counts(VerifierCounts *counts);
/* Gives `uninitialised` if a compared result holds such a value. */
void verifier_compare(const void *address, size_t size, const char *name);
/* Gives `leak` if more memory is live than at the last verifier_allow. */
void verifier_check_leak(const char *function);
/* This process's findings and problems since the last call, as JSON that lasts until the next:
 *     {"findings": [{"kind", "text", "fails", "source": [{"file", "line", "text"}]}], "problems": [{"kind", "text",
 * "fails"}]} Those that are claimed do not count against a `verifier simulate` that this process runs under. */
const char *verifier_take(bool claims);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
