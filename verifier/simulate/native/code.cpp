#include "code.h"

#include <cstring>

#include "device.h"
#include "server.h"

struct RegisteredVariable {
    std::shared_ptr<Module> module;
    std::string name;
};

LASTING(modules, Handles<Module>)("module");
static LASTING(all_modules, std::set<Module *>);
static LASTING(registered_kernels, std::unordered_map<const void *, std::shared_ptr<Kernel>>);
static LASTING(registered_variables, std::unordered_map<const void *, RegisteredVariable>);

struct FatbinHeader {
    static constexpr uint32_t MAGIC = 0xba55ed50;
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

// As the toolkit's fatbinary_section.h has it.
struct FatbinWrapper {
    static constexpr uint32_t MAGIC = 0x466243b1, LINKED = 2;
    uint32_t magic, version;
    const FatbinHeader *fatbin;
    const FatbinHeader **linked; // ends with NULL
};

static std::string_view whole_fatbin(const FatbinHeader *header) {
    return {(const char *)header, header->header_size + header->size};
}

std::vector<std::string_view> parts_of_image(const void *image) {
    demand(image, "its image is null");
    uint32_t magic = 0;
    strncpy((char *)&magic, (const char *)image, sizeof magic);
    if (magic == FatbinHeader::MAGIC) return {whole_fatbin((const FatbinHeader *)image)};
    if (magic != FatbinWrapper::MAGIC) return {(const char *)image};
    const auto *wrapper = (const FatbinWrapper *)image;
    if (wrapper->version != FatbinWrapper::LINKED) return {whole_fatbin(wrapper->fatbin)};
    std::vector<std::string_view> parts;
    for (const FatbinHeader **part = wrapper->linked; *part; part++) parts.push_back(whole_fatbin(*part));
    return parts;
}

Module::Module(std::vector<std::string_view> parts) : parts_(std::move(parts)) { all_modules.insert(this); }

Module::~Module() {
    unload();
    all_modules.erase(this);
}

void Module::keep_parts() {
    kept_parts_.assign(parts_.begin(), parts_.end());
    parts_.assign(kept_parts_.begin(), kept_parts_.end());
}

void Module::load() {
    if (loaded_) return;
    std::vector<std::string_view> request{"module", card().name};
    request.insert(request.end(), parts_.begin(), parts_.end());
    Reply reply = ask(request);
    key_ = reply[0];
    auto variables = reply.begin() + 2 + std::stoul(reply[1]);
    kernel_names = {reply.begin() + 2, variables};
    variable_names = {variables, reply.end()};
    loaded_ = sim_create_module(machine());
    for (auto &[name, managed] : managed_variables) {
        if (!managed.allocation) managed.allocation = &allocate_variable(managed.size);
        memset(managed.allocation->data, 0, managed.size);
        if (!sim_place_variable(loaded_, name.c_str(), managed.allocation->address)) throw std::bad_alloc();
    }
}

void Module::unload() {
    for (const auto &[name, allocation] : loaded_variables_)
        if (!managed_variables.count(name)) disown(*allocation);
    loaded_variables_.clear();
    loaded_kernels_.clear();
    if (loaded_) sim_destroy_module(loaded_);
    loaded_ = nullptr;
}

void Module::reset() {
    if (loaded_) sim_reset_module(loaded_);
}

// So that copies can find them, and the order of streams is checked for them too.
void Module::adopt_variables() {
    for (const std::string &name : variable_names) {
        const SimBuffer *buffer = loaded_variables_.count(name) ? nullptr : sim_variable(loaded_, name.c_str());
        if (buffer) loaded_variables_[name] = &adopt_variable(*buffer);
    }
}

SimKernel *Module::load_image(const char *request, const std::string &name) {
    load();
    std::string image = std::move(ask({request, key_, name}).front());
    SimKernel *kernel = sim_load(loaded_, (const uint8_t *)image.data(), image.size());
    adopt_variables();
    if (!kernel && !loaded_variables_.count(name)) {
        report_problem(Problem::ERROR, sim_message(machine()));
        fail(cudaErrorInvalidKernelImage);
    }
    return kernel;
}

SimKernel *Module::load_kernel(const std::string &name) {
    auto found = loaded_kernels_.find(name);
    return found != loaded_kernels_.end() ? found->second : loaded_kernels_[name] = load_image("kernel", name);
}

Allocation &Module::variable(const std::string &name) {
    load();
    if (!variable_names.count(name)) fail(cudaErrorInvalidSymbol, "the module has no variable `" + name + "`");
    if (!loaded_variables_.count(name)) load_image("variable", name);
    return *loaded_variables_.at(name);
}

void Module::point_to_managed_variables() {
    for (const auto &[name, managed] : managed_variables)
        for (void **pointer : managed.pointers) *pointer = (void *)variable(name).address;
    is_initialised = true;
}

std::shared_ptr<Kernel> Module::kernel(const std::string &name) {
    std::shared_ptr<Kernel> found = kernels_[name].lock();
    if (!found) {
        kernels_[name] = found = std::make_shared<Kernel>();
        found->module = shared_from_this();
        found->name = name;
    }
    return found;
}

uint32_t Kernel::most_dynamic_shared() const {
    return opted_shared.value_or(DEFAULT_SHARED_BYTES - std::min(DEFAULT_SHARED_BYTES, info().static_shared));
}

int Kernel::attribute(int which) const {
    switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return info().max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return info().static_shared;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return info().local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return info().registers ? info().registers : 32; // programs divide by it
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return info().target_sm;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return card().sm;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return most_dynamic_shared();
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return preferred_carveout;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH: {
        int axis = which - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH;
        return required_cluster[axis] ? required_cluster[axis] : info().required_cluster[axis];
    }
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: return allows_large_clusters;
    default: demand(which >= 0 && which < CU_FUNC_ATTRIBUTE_MAX, "there is no such attribute"); return 0;
    }
}

void Kernel::set_attribute(int which, int value) {
    switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: {
        int most = card().shared_per_block - info().static_shared;
        if (value < 0 || value > most)
            fail(cudaErrorInvalidValue, "it asks for " + grouped((unsigned)value) +
                                            " bytes of dynamic shared memory for `" + info().name + "`, and the " +
                                            card().name + " allows " + grouped(most));
        opted_shared = value;
        return;
    }
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        demand(value >= -1 && value <= 100, "a carve-out is a percentage, or -1");
        preferred_carveout = value;
        return;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        required_cluster[which - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = value;
        return;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: allows_large_clusters = value; return;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: return;
    default: fail(cudaErrorInvalidValue, "that attribute cannot be set");
    }
}

template <class Table, class IsItsOwn>
static void erase_where(Table &table, IsItsOwn is_its_own) {
    for (auto entry = table.begin(); entry != table.end();)
        entry = is_its_own(entry->second) ? table.erase(entry) : std::next(entry);
}

void remove_module(const void *handle) {
    const Module *module = &modules[handle];
    erase_where(registered_kernels, [&](const auto &kernel) { return kernel->module.get() == module; });
    erase_where(registered_variables, [&](const auto &variable) { return variable.module.get() == module; });
    modules.remove(handle);
}

void register_kernel(const void *handle, std::shared_ptr<Kernel> kernel) {
    registered_kernels.emplace(handle, std::move(kernel));
}

void *handle_of(const std::shared_ptr<Kernel> &kernel) {
    register_kernel(kernel.get(), kernel);
    return kernel.get();
}

const std::shared_ptr<Kernel> &kernel_of(const void *handle) {
    auto found = registered_kernels.find(handle);
    if (found == registered_kernels.end())
        fail(cudaErrorInvalidDeviceFunction, hexadecimal((uint64_t)handle) + " is not a kernel");
    return found->second;
}

void register_variable(const void *shadow, std::shared_ptr<Module> module, const char *name) {
    registered_variables[shadow] = {std::move(module), name};
}

Allocation &variable_of(const void *shadow) {
    auto found = registered_variables.find(shadow);
    if (found != registered_variables.end()) return found->second.module->variable(found->second.name);
    Allocation *managed = live_allocation_at(shadow); // the host names a `__managed__` variable by its real address
    if (managed && managed->is_variable && managed->address == (uint64_t)shadow) return *managed;
    fail(cudaErrorInvalidSymbol, hexadecimal((uint64_t)shadow) + " is not a `__device__` or `__constant__` variable");
}

void unload_modules() {
    for (Module *module : all_modules) module->unload();
}

void reset_modules() {
    for (Module *module : all_modules) module->reset();
}

void load_managed_variables() {
    for (Module *module : all_modules)
        if (module->is_initialised) module->point_to_managed_variables();
}
