// How a call enters the stand-in, and how it fails.
//
// A call is a function that returns nothing and throws a Failure. One of the macros below exports a pointer called
// verifier_entry_NAME, which the libraries with CUDA's own names jump through (see exports.py).
#pragma once
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "verifier_cuda.h"

#define VISIBLE __attribute__((visibility("default")))

// A program's own destructors still call CUDA as it exits, so nothing of ours is ever destroyed.
#define LASTING(name, ...) __VA_ARGS__ &name = *new __VA_ARGS__

struct Failure {
    int code;        // a cudaError_t
    std::string why; // completes "`cudaFree` failed: ", or is empty if it has been reported in another way
};

[[noreturn]] void fail(int code, std::string why = "");
// Fails the run, even if the program ignores the error. `what` completes "The simulator lacks ".
[[noreturn]] void lack(const std::string &what);

inline void demand(bool holds, const char *otherwise) {
    if (!holds) fail(cudaErrorInvalidValue, otherwise);
}

template <class T, class Value>
void give(T *result, Value value) {
    demand(result, "the place for its result is null");
    *result = (T)value;
}

template <class T, class Value>
void give_if_asked(T *result, Value value) {
    if (result) *result = (T)value;
}

// "1,024"
std::string grouped(uint64_t number);
std::string hexadecimal(uint64_t number);

enum class Api { RUNTIME, DRIVER, BLAS, FRAMEWORK };

enum Trait : unsigned {
    QUERY = 0,
    WORK = 1,       // it uses the device, so a finding may name its line, and it fails once a kernel has trapped
    PER_THREAD = 2, // its stream 0 is the thread's own
    UNHEEDED = 4,   // its error may well be missed, since `<<<>>>` returns nothing
};

struct Signature {
    const char *symbol;
    Api api;
    unsigned traits;
};

// The call that this thread is in.
struct Call {
    const Signature &signature;
    const char *located_file = nullptr; // as a framework's locator gave it
    uint32_t located_line = 0;
    const struct Site *site = nullptr;

    // As the programmer wrote it, in backticks.
    std::string title() const;
};
extern thread_local Call *current_call;

// One lock serves everything, since calls on the machine must not overlap.
extern std::recursive_mutex &device_lock;
extern bool is_forked; // from a process that had used the device
// As CUDA does, for new work in such a process.
void refuse_if_forked();
extern thread_local cudaError_t last_error;
// After a failed `assert` or a trap, CUDA gives this from every call that uses the device.
extern cudaError_t lasting_error;
extern bool (*locator)(const char **file, uint32_t *line);

// Runs a function once this thread's call has given up the lock.
void after_call(std::function<void()> function);

int enter(const Signature &signature, void (*body)(void *), void *context);

template <class Body>
int enter(const Signature &signature, Body body) {
    return enter(
        signature, [](void *context) { (*(Body *)context)(); }, &body);
}

template <const Signature &SIGNATURE, auto BODY>
struct Entry;
template <const Signature &SIGNATURE, class... Parameters, void (*BODY)(Parameters...)>
struct Entry<SIGNATURE, BODY> {
    static int call(Parameters... arguments) {
        return enter(SIGNATURE, [&] { BODY(arguments...); });
    }
};

// Names are pasted before they are passed on, since CUDA's headers define many of them as macros.
#define EXPORT_ENTRY(variable, symbol, api, traits, body)                         \
    static constexpr Signature signature_of_##variable{symbol, Api::api, traits}; \
    extern "C" {                                                                  \
    VISIBLE auto *variable = &Entry<signature_of_##variable, body>::call;         \
    }
#define DEFINE_ENTRY(variable, symbol, api, traits, body, ...) \
    static void body(__VA_ARGS__);                             \
    EXPORT_ENTRY(variable, symbol, api, traits, body)          \
    static void body(__VA_ARGS__)

// SERVE(RUNTIME, WORK, cudaFree, void *address) { ... }
#define SERVE(api, traits, name, ...) DEFINE_ENTRY(verifier_entry_##name, #name, api, traits, serve_##name, __VA_ARGS__)
// Another call that takes the same parameters, or more after them, and does the same.
#define SERVE_AS(api, traits, name, other) EXPORT_ENTRY(verifier_entry_##name, #name, api, traits, serve_##other)
// These also serve the name that `--default-stream per-thread` uses.
#define SERVE_ON_STREAM(api, traits, name, ...)                                               \
    static void serve_##name(__VA_ARGS__);                                                    \
    EXPORT_ENTRY(verifier_entry_##name##_ptsz, #name, api, traits | PER_THREAD, serve_##name) \
    DEFINE_ENTRY(verifier_entry_##name, #name, api, traits, serve_##name, __VA_ARGS__)
#define SERVE_ON_STREAM_AS(api, traits, name, other)                                           \
    EXPORT_ENTRY(verifier_entry_##name##_ptsz, #name, api, traits | PER_THREAD, serve_##other) \
    EXPORT_ENTRY(verifier_entry_##name, #name, api, traits, serve_##other)
// A call that returns something other than an error code, and takes the lock itself if it needs it.
#define SERVE_DIRECTLY(result, name, ...)                \
    static result serve_##name(__VA_ARGS__);             \
    extern "C" {                                         \
    VISIBLE auto *verifier_entry_##name = &serve_##name; \
    }                                                    \
    static result serve_##name(__VA_ARGS__)

// A hint, which changes nothing that the simulator shows.
inline void serve_nothing() {}

uintptr_t new_handle();

// The objects that a program holds handles to. No handle is used twice, so that a stale one is always an error.
template <class T>
class Handles {
   public:
    explicit Handles(const char *noun) : noun_(noun) {}

    uintptr_t add(std::shared_ptr<T> object) {
        uintptr_t handle = new_handle();
        objects_[handle] = std::move(object);
        return handle;
    }

    const std::shared_ptr<T> &shared(const void *handle) const {
        auto found = objects_.find((uintptr_t)handle);
        if (found == objects_.end())
            fail(cudaErrorInvalidResourceHandle, std::string("its ") + noun_ + " was never made, or is destroyed");
        return found->second;
    }

    T &operator[](const void *handle) const { return *shared(handle); }

    void remove(const void *handle) {
        std::shared_ptr<T> last = shared(handle); // its destructor may use this table
        objects_.erase((uintptr_t)handle);
    }

   private:
    const char *noun_;
    std::unordered_map<uintptr_t, std::shared_ptr<T>> objects_;
};
