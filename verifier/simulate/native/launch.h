// Launching a kernel.
#pragma once
#include "code.h"
#include "streams.h"

constexpr uint32_t PORTABLE_CLUSTER_BLOCKS = 8; // a kernel must opt in to more

struct Launch {
    Launch(const void *function, dim3 grid, dim3 block, size_t dynamic_shared);

    // Each parameter's address, or else the driver's `extra`, which has them all in one buffer.
    void take_arguments(void **addresses, void **extra = nullptr);
    // The driver's attributes are laid out as the runtime's are.
    void take_attributes(const cudaLaunchAttribute *attributes, unsigned count);
    // Fails where CUDA would refuse it.
    Task task() const;
    void submit(const void *stream) const;
    int most_active_clusters() const;

    std::shared_ptr<Kernel> kernel;
    SimLaunch shape{};
    std::vector<uint8_t> arguments;
    bool is_dependent = false;          // it may start before the kernel in front of it ends
    std::vector<cudaEvent_t> signalled; // events that it records
};

int blocks_per_multiprocessor(const void *function, int threads, size_t dynamic_shared);
