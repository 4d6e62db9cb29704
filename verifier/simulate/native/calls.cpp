#include "calls.h"

#include <pthread.h>

#include <cinttypes>
#include <cstdio>

#include "guarded_call.h"
#include "reports.h"

thread_local Call *current_call;
thread_local cudaError_t last_error;
cudaError_t lasting_error;
bool is_forked;
bool (*locator)(const char **, uint32_t *);
LASTING(device_lock, std::recursive_mutex);

static thread_local std::vector<std::function<void()>> *postponed;

static void after_fork() {
    new (&device_lock) std::recursive_mutex; // the thread that held it does not exist here
    is_forked = counted(DEVICE_CALLS);
}

__attribute__((constructor)) static void prepare_for_forks() { pthread_atfork(nullptr, nullptr, after_fork); }

void refuse_if_forked() {
    if (is_forked)
        fail(cudaErrorInitializationError, "CUDA does not work in a process that was forked after its parent used it");
}

void after_call(std::function<void()> function) { postponed->push_back(std::move(function)); }

void fail(int code, std::string why) { throw Failure{code, std::move(why)}; }

void lack(const std::string &what) {
    report_problem(Problem::LACKS, "The simulator lacks " + what + called_at(current_site()) + ".");
    fail(cudaErrorNotSupported);
}

std::string grouped(uint64_t number) {
    std::string digits = std::to_string(number);
    for (int at = (int)digits.size() - 3; at > 0; at -= 3) digits.insert(at, ",");
    return digits;
}

std::string hexadecimal(uint64_t number) {
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, number);
    return text;
}

uintptr_t new_handle() {
    static uintptr_t last = 0x5100000000; // like an address, since torch tells streams apart by their low bits
    return last += 64;
}

std::string Call::title() const {
    std::string name = signature.symbol;
    name.erase(0, name.find_first_not_of('_'));
    return "`" + name.substr(0, name.find('_')) + "`";
}

// The driver has most of the runtime's codes, under the same numbers.
static int driver_code(int code) {
    switch (code) {
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidPitchValue:
    case cudaErrorInvalidMemcpyDirection: return CUDA_ERROR_INVALID_VALUE;
    case cudaErrorInvalidDeviceFunction: return CUDA_ERROR_INVALID_HANDLE;
    case cudaErrorInvalidSymbol: return CUDA_ERROR_NOT_FOUND;
    default: return code;
    }
}

static int blas_code(int code) {
    enum { NOT_INITIALIZED = 1, ALLOC_FAILED = 3, INVALID_VALUE = 7, EXECUTION_FAILED = 13, NOT_SUPPORTED = 15 };
    switch (code) {
    case cudaErrorInvalidResourceHandle: return NOT_INITIALIZED;
    case cudaErrorMemoryAllocation: return ALLOC_FAILED;
    case cudaErrorInvalidValue: return INVALID_VALUE;
    case cudaErrorNotSupported: return NOT_SUPPORTED;
    default: return EXECUTION_FAILED;
    }
}

static int run_body(Call &call, void (*body)(void *), void *context) {
    std::lock_guard locked(device_lock);
    if (call.signature.traits & WORK && lasting_error) return lasting_error;
    try {
        body(context);
        return cudaSuccess;
    } catch (const Failure &failure) {
        if (!failure.why.empty())
            report_problem(call.signature.traits & UNHEEDED ? Problem::LAUNCH : Problem::REFUSED,
                           call.title() + called_at(current_site()) + " failed: " + failure.why + ".");
        return failure.code;
    } catch (const std::bad_alloc &) {
        report_problem(Problem::TOO_LARGE, "This machine has too little memory to simulate " + call.title() + ".");
        return cudaErrorMemoryAllocation;
    }
}

int enter(const Signature &signature, void (*body)(void *), void *context) {
    Call call{signature}, *outer = current_call;
    if (signature.traits & WORK && locator && !outer && !locator(&call.located_file, &call.located_line))
        call.located_file = nullptr;
    std::vector<std::function<void()>> afterwards;
    if (!outer) postponed = &afterwards;
    current_call = &call;
    int code = run_body(call, body, context);
    current_call = outer;
    for (const auto &function : afterwards) function();
    if (!outer) leave_if_stuck();
    if (code && signature.api == Api::RUNTIME) last_error = (cudaError_t)code;
    if (code && signature.api == Api::DRIVER) return driver_code(code);
    return code && signature.api == Api::BLAS ? blas_code(code) : code;
}

// Every call that is not served comes here.
extern "C" VISIBLE int verifier_unserved(const char *symbol, int api) {
    return enter({symbol, (Api)api, QUERY}, [] { lack(current_call->title()); });
}
