// The one device of this process: its card, its limits, and the machine that runs its kernels.
#pragma once
#include <chrono>
#include <optional>

#include "api.h"
#include "calls.h"

const SimCard &card();
SimMachine *machine();
// Memory stays, and code is loaded anew.
void choose_card(const char *name);
void reset_device();

// By a cudaDeviceAttr, or the driver's attribute of the same number. One that is not listed is a feature that it lacks.
int device_attribute(int attribute);
// No name of a real GPU, so that no result can be taken for one's.
std::string device_name();
constexpr char DEVICE_UUID[16] = {'v', 'e', 'r', 'i', 'f', 'i', 'e', 'r', 's', 'i', 'm', 'u', 'l', 'a', 't', 'e'};
void check_device(int ordinal);
void *current_context();

size_t device_limit(int limit);
void set_device_limit(int limit, size_t value);

struct Allowance {
    uint32_t order = 0;
    bool is_quiet = false; // `printf` in a kernel prints nothing
    uint64_t budget = 0, spent = 0;
    std::optional<std::chrono::steady_clock::time_point> deadline;
};
extern Allowance allowance;
