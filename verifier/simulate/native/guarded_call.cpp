#include "guarded_call.h"

#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#include "reports.h"
#include "watch.h"

// Host code should end in good order, freeing its locks, so it is given this many calls to do so.
constexpr unsigned PATIENCE = 10'000;

static thread_local jmp_buf *way_back;
static thread_local unsigned calls_in_vain;
static thread_local char ending[1024];

void leave_if_stuck() {
    if (!way_back || !has_given_up() || ++calls_in_vain < PATIENCE) return;
    snprintf(ending, sizeof ending, "went on calling CUDA in vain");
    longjmp(*way_back, 1);
}

// How the function ended, if it did not return: this completes "`launch` ".
extern "C" VISIBLE const char *verifier_call_guarded(void (*function)(void *), void *context) {
    jmp_buf here;
    calls_in_vain = 0;
    watch_for_faults();
    if (setjmp(here)) {
        way_back = nullptr;
        return ending;
    }
    way_back = &here;
    function(context);
    way_back = nullptr;
    return nullptr;
}

extern "C" VISIBLE void __wrap_exit(int status) {
    if (!way_back) exit(status);
    snprintf(ending, sizeof ending, "called exit(%d)", status);
    longjmp(*way_back, 1);
}

extern "C" VISIBLE void __wrap__exit(int status) {
    if (!way_back) _Exit(status);
    __wrap_exit(status);
}

extern "C" VISIBLE void __wrap_abort() {
    if (!way_back) abort();
    snprintf(ending, sizeof ending, "called abort()");
    longjmp(*way_back, 1);
}

extern "C" VISIBLE void __wrap___assert_fail(const char *condition, const char *file, unsigned line, const char *) {
    snprintf(ending, sizeof ending, "failed its assertion `%s` at %s:%u", condition, file, line);
    if (way_back) longjmp(*way_back, 1);
    fprintf(stderr, "The host code %s.\n", ending);
    abort();
}
