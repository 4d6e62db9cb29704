// Modules, with their kernels and variables. Nothing is read or translated until it is first used.
#pragma once
#include <map>
#include <set>

#include "api.h"
#include "memory.h"

constexpr uint32_t DEFAULT_SHARED_BYTES = 48 << 10; // for a block whose kernel has not opted in to more

struct Kernel;

// It lies in managed memory of the runtime's own, so that the host's use of it is watched.
struct ManagedVariable {
    std::vector<void **> pointers; // the host has one in each file that declares it
    size_t size = 1;
    Allocation *allocation = nullptr; // once its module has been loaded
};

class Module : public std::enable_shared_from_this<Module> {
   public:
    // Each part is a fatbin or PTX text, and several are linked. They must outlive the module, unless it keeps copies.
    explicit Module(std::vector<std::string_view> parts);
    ~Module();
    void keep_parts();

    // Has the server read it.
    void load();
    void unload();
    void reset();
    std::shared_ptr<Kernel> kernel(const std::string &name);
    Allocation &variable(const std::string &name);
    SimKernel *load_kernel(const std::string &name);
    void point_to_managed_variables();

    std::set<std::string> kernel_names, variable_names; // once it is loaded
    std::map<std::string, ManagedVariable> managed_variables;
    bool is_initialised = false; // the host's pointers to those have been set

   private:
    SimKernel *load_image(const char *request, const std::string &name);
    void adopt_variables();

    std::vector<std::string_view> parts_;
    std::vector<std::string> kept_parts_;
    std::string key_; // by which the server knows it
    SimModule *loaded_ = nullptr;
    std::map<std::string, SimKernel *> loaded_kernels_;
    std::map<std::string, Allocation *> loaded_variables_;
    std::map<std::string, std::weak_ptr<Kernel>> kernels_;
};

struct Kernel {
    std::shared_ptr<Module> module;
    std::string name;
    std::optional<uint32_t> opted_shared;
    int preferred_carveout = -1;
    uint32_t required_cluster[3] = {};
    bool allows_large_clusters = false;
    uintptr_t serial = new_handle(); // which no later kernel has, as one may have its address

    SimKernel *loaded() const { return module->load_kernel(name); }
    const SimKernelInfo &info() const { return *sim_kernel_info(loaded()); }
    uint32_t most_dynamic_shared() const;
    // By a CUfunction_attribute, or the runtime's attribute of the same number.
    int attribute(int which) const;
    void set_attribute(int which, int value);
};

extern Handles<Module> &modules;
// The whole of a fatbin, a cubin's first bytes, or PTX text. It also takes the wrapper that nvcc puts around a fatbin.
std::vector<std::string_view> parts_of_image(const void *image);
void remove_module(const void *handle);

// A kernel's handle is the address of its host function, or one that `handle_of` gave.
void register_kernel(const void *handle, std::shared_ptr<Kernel> kernel);
void *handle_of(const std::shared_ptr<Kernel> &kernel);
const std::shared_ptr<Kernel> &kernel_of(const void *handle);

void register_variable(const void *shadow, std::shared_ptr<Module> module, const char *name);
Allocation &variable_of(const void *shadow);

void unload_modules();
void reset_modules();
void load_managed_variables();
