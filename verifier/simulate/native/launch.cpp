#include "launch.h"

#include <cstring>

#include "device.h"
#include "repeats.h"

Launch::Launch(const void *function, dim3 grid, dim3 block, size_t dynamic_shared) : kernel(kernel_of(function)) {
    memcpy(shape.grid, &grid, sizeof shape.grid);
    memcpy(shape.block, &block, sizeof shape.block);
    memcpy(shape.cluster, kernel->required_cluster, sizeof shape.cluster);
    shape.dynamic_shared = dynamic_shared;
}

void Launch::take_arguments(void **addresses, void **extra) {
    const SimKernelInfo &info = kernel->info();
    arguments.resize(info.parameter_bytes);
    if (!info.parameter_count) return;
    demand(!addresses != !extra, "the kernel has parameters, which must be given in exactly one way");
    for (uint32_t i = 0; addresses && i < info.parameter_count; i++)
        memcpy(&arguments[info.parameters[i].offset], addresses[i], info.parameters[i].size);
    if (!extra) return;
    const void *buffer = nullptr;
    size_t size = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *(size_t *)extra[1];
    }
    const SimParameter &last = info.parameters[info.parameter_count - 1];
    demand(buffer && size >= last.offset + last.size, "`extra` holds fewer bytes than the kernel's parameters");
    memcpy(arguments.data(), buffer, last.offset + last.size);
}

void Launch::take_attributes(const cudaLaunchAttribute *attributes, unsigned count) {
    enum { LAUNCH_COMPLETION_EVENT = 12 }; // which CUDA 12.0 has no name for
    for (const cudaLaunchAttribute *attribute = attributes; attribute != attributes + count; attribute++) {
        const cudaLaunchAttributeValue &value = attribute->val;
        switch ((int)attribute->id) {
        case cudaLaunchAttributeCooperative: shape.is_cooperative = value.cooperative; break;
        case cudaLaunchAttributeClusterDimension: memcpy(shape.cluster, &value.clusterDim, sizeof shape.cluster); break;
        case cudaLaunchAttributeProgrammaticStreamSerialization:
            is_dependent = value.programmaticStreamSerializationAllowed && card().sm >= 90;
            break;
        case cudaLaunchAttributeProgrammaticEvent:
        case LAUNCH_COMPLETION_EVENT: signalled.push_back(value.programmaticEvent.event); break;
        }
    }
    bool is_trivial = shape.cluster[0] * shape.cluster[1] * shape.cluster[2] == 1;
    if (is_trivial && !card().most_cluster_blocks) memset(shape.cluster, 0, sizeof shape.cluster);
}

// `<<<>>>` returns nothing, so a launch that the runtime refuses is easily missed. The driver returns its error.
[[noreturn]] static void refuse(int code, const std::string &text) {
    Problem kind = code == cudaErrorLaunchOutOfResources        ? Problem::ERROR
                   : current_call->signature.api == Api::DRIVER ? Problem::REFUSED
                                                                : Problem::LAUNCH;
    std::string where = at(current_site());
    report_problem(kind, where.empty() ? text : text + " The launch is" + where + ".");
    fail(code);
}

static void validate(const Launch &launch) {
    const Kernel &kernel = *launch.kernel;
    std::string cannot = std::string("`") + kernel.info().name + "` cannot be launched with ";
    SimLaunch shape = launch.shape;
    shape.arguments = launch.arguments.data();
    switch (sim_validate(kernel.loaded(), &shape)) {
    case SIM_FINISHED: break;
    case SIM_TOO_MUCH_SHARED: refuse(cudaErrorInvalidValue, sim_message(machine()));
    case SIM_TOO_MANY_REGISTERS: refuse(cudaErrorLaunchOutOfResources, sim_message(machine()));
    case SIM_BAD_CLUSTER: refuse(cudaErrorInvalidClusterSize, sim_message(machine()));
    case SIM_TOO_LARGE_TO_COOPERATE: refuse(cudaErrorCooperativeLaunchTooLarge, sim_message(machine()));
    default: refuse(cudaErrorInvalidConfiguration, sim_message(machine()));
    }
    if (shape.dynamic_shared > kernel.most_dynamic_shared())
        refuse(cudaErrorInvalidValue,
               cannot + grouped(shape.dynamic_shared) + " bytes of dynamic shared memory. Its limit is " +
                   grouped(kernel.most_dynamic_shared()) + ", unless `cudaFuncSetAttribute` raises it.");
    const uint32_t *cluster = shape.cluster[0] ? shape.cluster : kernel.info().required_cluster;
    if (cluster[0] * cluster[1] * cluster[2] > PORTABLE_CLUSTER_BLOCKS && !kernel.allows_large_clusters)
        refuse(cudaErrorInvalidClusterSize,
               cannot + "clusters of more than 8 blocks, unless `cudaFuncSetAttribute` allows them.");
}

// As on a GPU, the launch itself succeeds, and the calls after it fail.
static void stop_device(Problem kind, cudaError_t code) {
    report_problem(kind, sim_message(machine()));
    lasting_error = code;
    wait_for_device();
}

static SimOutcome run_kernel(const Launch &launch, Step &step) {
    SimLaunch shape = launch.shape;
    shape.arguments = launch.arguments.data();
    shape.order = allowance.order;
    if (allowance.budget) shape.budget = allowance.spent < allowance.budget ? allowance.budget - allowance.spent : 1;
    if (allowance.deadline)
        shape.seconds = std::max(
            std::chrono::duration<double>(*allowance.deadline - std::chrono::steady_clock::now()).count(), 1e-3);
    if (launch.is_dependent) {
        shape.unfinished = step.unfinished.data();
        shape.unfinished_count = step.unfinished.size();
    }
    SimOutcome outcome{};
    SimStatus status = sim_launch(launch.kernel->loaded(), &shape, &outcome);
    bool had_whole_budget = allowance.spent <= allowance.budget / 2;
    allowance.spent += outcome.work;
    step.touch_footprint({outcome.footprint, outcome.footprint + outcome.footprint_count});
    switch (status) {
    case SIM_FINISHED: break;
    case SIM_ASSERTED: stop_device(Problem::LAUNCH, cudaErrorAssert); break;
    case SIM_TRAPPED: stop_device(Problem::LAUNCH, cudaErrorLaunchFailure); break;
    case SIM_NEVER_ENDS:
        stop_device(had_whole_budget ? Problem::ERROR : Problem::TOO_LARGE, cudaErrorLaunchTimeout);
        break;
    case SIM_TOO_LARGE:
    case SIM_OUT_OF_MEMORY: stop_device(Problem::TOO_LARGE, cudaErrorLaunchTimeout); break;
    default: stop_device(Problem::ERROR, cudaErrorLaunchFailure);
    }
    return outcome;
}

static Recipe recipe_of(const Launch &launch, const Step &step) {
    const SimLaunch &shape = launch.shape;
    Recipe recipe;
    recipe.add(launch.kernel->serial, shape.grid, shape.block, shape.cluster, shape.dynamic_shared);
    recipe.add(shape.is_cooperative, allowance.order);
    recipe.bytes.append(launch.arguments.begin(), launch.arguments.end());
    if (launch.is_dependent)
        for (const SimSpan &span : step.unfinished) recipe.add(span.address, span.size, span.is_written);
    return recipe;
}

static void run_launch(const Launch &launch, Step &step) {
    constexpr uint64_t WORTH_REMEMBERING = 1 << 16; // thread-instructions
    run_unless_repeated(step, recipe_of(launch, step), [&] {
        SimOutcome outcome = run_kernel(launch, step);
        return outcome.work >= WORTH_REMEMBERING && !outcome.has_other_effects;
    });
    count(LAUNCHES);
    if (card().sm >= 90) step.timeline.last_footprint = step.footprint;
}

Task Launch::task() const {
    validate(*this);
    std::string title = std::string("`") + kernel->info().name + "`";
    return {cudaGraphNodeTypeKernel, title, current_site(), [launch = *this](Step &step) { run_launch(launch, step); }};
}

void Launch::submit(const void *handle) const {
    Stream &stream = stream_of(handle);
    stream.submit(task());
    for (cudaEvent_t event : signalled) stream.record(events[event]);
}

int blocks_per_multiprocessor(const void *function, int threads, size_t dynamic_shared) {
    const Kernel &kernel = *kernel_of(function);
    demand(threads > 0, "a block needs at least one thread");
    return dynamic_shared > kernel.most_dynamic_shared() ? 0 : sim_occupancy(kernel.loaded(), threads, dynamic_shared);
}

int Launch::most_active_clusters() const {
    const uint32_t *cluster = shape.cluster[0] ? shape.cluster : kernel->info().required_cluster;
    uint32_t blocks = cluster[0] * cluster[1] * cluster[2], threads = shape.block[0] * shape.block[1] * shape.block[2];
    if (!blocks || blocks > card().most_cluster_blocks)
        fail(cudaErrorInvalidClusterSize, "the card has no clusters of that size");
    return blocks_per_multiprocessor(handle_of(kernel), threads, shape.dynamic_shared) * card().multiprocessors /
           blocks;
}
