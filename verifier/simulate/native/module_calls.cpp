// How code reaches the device: by the calls that nvcc generates, and as the driver's modules and libraries.
#include <fstream>
#include <sstream>

#include "code.h"
#include "device.h"
#include "server.h"

// ---- What nvcc generates. These run before `main`, for every library, so they only take notes.

SERVE_DIRECTLY(void *, __cudaRegisterFatBinary, const void *wrapper) {
    std::lock_guard locked(device_lock);
    return (void *)modules.add(std::make_shared<Module>(parts_of_image(wrapper)));
}

SERVE_AS(FRAMEWORK, QUERY, __cudaRegisterFatBinaryEnd, nothing)
SERVE(FRAMEWORK, QUERY, __cudaUnregisterFatBinary, void *module) { remove_module(module); }

SERVE(FRAMEWORK, QUERY, __cudaRegisterFunction, void *module, const void *host_function, const char *,
      const char *name) {
    register_kernel(host_function, modules[module].kernel(name));
}

SERVE(FRAMEWORK, QUERY, __cudaRegisterVar, void *module, const void *shadow, const char *, const char *name) {
    register_variable(shadow, modules.shared(module), name);
}

SERVE(FRAMEWORK, QUERY, __cudaRegisterManagedVar, void *module, void **pointer, const char *, const char *name, int,
      size_t size) {
    ManagedVariable &managed = modules[module].managed_variables[name];
    managed.pointers.push_back(pointer);
    managed.size = std::max(managed.size, size);
}

// Before the host's first use of a `__managed__` variable.
SERVE_DIRECTLY(char, __cudaInitModule, void *module) {
    return !enter({"__cudaInitModule", Api::RUNTIME, QUERY}, [&] { modules[module].point_to_managed_variables(); });
}

SERVE(RUNTIME, QUERY, cudaGetKernel, const void **kernel, const void *host_function) {
    give(kernel, handle_of(kernel_of(host_function)));
}
SERVE_AS(RUNTIME, QUERY, __cudaGetKernel, cudaGetKernel)
SERVE_AS(RUNTIME, QUERY, cudaGetFuncBySymbol, cudaGetKernel)
SERVE_AS(DRIVER, QUERY, cuKernelGetFunction, cudaGetKernel)

// ---- Modules. With one context, a library is its module, and a kernel is its function.

static void add_module(void **handle, std::vector<std::string_view> parts) {
    auto module = std::make_shared<Module>(std::move(parts));
    module->keep_parts();
    module->load();
    give(handle, modules.add(module));
}

static std::string file_content(const char *path) {
    std::ifstream file(path ? path : "", std::ios::binary);
    if (!file) fail(cudaErrorFileNotFound, "its file cannot be read");
    std::ostringstream content;
    content << file.rdbuf();
    return content.str();
}

SERVE(DRIVER, WORK, cuModuleLoadData, void **module, const void *image) { add_module(module, parts_of_image(image)); }
SERVE_AS(DRIVER, WORK, cuModuleLoadDataEx, cuModuleLoadData)
SERVE_AS(DRIVER, WORK, cuModuleLoadFatBinary, cuModuleLoadData)
SERVE_AS(DRIVER, WORK, cuLibraryLoadData, cuModuleLoadData)
SERVE_AS(RUNTIME, WORK, cudaLibraryLoadData, cuModuleLoadData)
SERVE(DRIVER, WORK, cuModuleLoad, void **module, const char *path) {
    serve_cuModuleLoadData(module, file_content(path).c_str());
}
SERVE_AS(DRIVER, WORK, cuLibraryLoadFromFile, cuModuleLoad)
SERVE_AS(RUNTIME, WORK, cudaLibraryLoadFromFile, cuModuleLoad)
SERVE_AS(DRIVER, QUERY, cuModuleUnload, __cudaUnregisterFatBinary)
SERVE_AS(DRIVER, QUERY, cuLibraryUnload, __cudaUnregisterFatBinary)
SERVE_AS(RUNTIME, QUERY, cudaLibraryUnload, __cudaUnregisterFatBinary)
SERVE(DRIVER, QUERY, cuLibraryGetModule, void **module, void *library) { give(module, library); }
SERVE(DRIVER, QUERY, cuModuleGetLoadingMode, int *mode) { give(mode, CU_MODULE_LAZY_LOADING); }

SERVE(DRIVER, QUERY, cuModuleGetFunction, void **function, void *handle, const char *name) {
    Module &module = modules[handle];
    if (!module.kernel_names.count(name))
        fail(cudaErrorSymbolNotFound, std::string("the module has no kernel `") + name + "`");
    give(function, handle_of(module.kernel(name)));
}
SERVE_AS(DRIVER, QUERY, cuLibraryGetKernel, cuModuleGetFunction)
SERVE_AS(RUNTIME, QUERY, cudaLibraryGetKernel, cuModuleGetFunction)

SERVE(DRIVER, QUERY, cuModuleGetFunctionCount, unsigned *count, void *module) {
    give(count, modules[module].kernel_names.size());
}
SERVE_AS(DRIVER, QUERY, cuLibraryGetKernelCount, cuModuleGetFunctionCount)
SERVE_AS(RUNTIME, QUERY, cudaLibraryGetKernelCount, cuModuleGetFunctionCount)

SERVE(DRIVER, QUERY, cuModuleEnumerateFunctions, void **functions, unsigned room, void *module) {
    unsigned given = 0;
    for (const std::string &name : modules[module].kernel_names)
        if (given < room) serve_cuModuleGetFunction(&functions[given++], module, name.c_str());
}
SERVE_AS(DRIVER, QUERY, cuLibraryEnumerateKernels, cuModuleEnumerateFunctions)
SERVE_AS(RUNTIME, QUERY, cudaLibraryEnumerateKernels, cuModuleEnumerateFunctions)

SERVE(DRIVER, QUERY, cuModuleGetGlobal_v2, uint64_t *address, size_t *size, void *module, const char *name) {
    const Allocation &variable = modules[module].variable(name);
    give_if_asked(address, variable.address);
    give_if_asked(size, variable.size);
}
SERVE_AS(DRIVER, QUERY, cuLibraryGetGlobal, cuModuleGetGlobal_v2)
SERVE_AS(DRIVER, QUERY, cuLibraryGetManaged, cuModuleGetGlobal_v2)
SERVE_AS(RUNTIME, QUERY, cudaLibraryGetGlobal, cuModuleGetGlobal_v2)
SERVE_AS(RUNTIME, QUERY, cudaLibraryGetManaged, cuModuleGetGlobal_v2)

// ---- Linking. What it gives in place of a cubin is PTX.

struct Link {
    std::vector<std::string> parts;
    std::string linked;
};
static LASTING(links, Handles<Link>)("link");

SERVE(DRIVER, QUERY, cuLinkCreate_v2, unsigned count, const CUjit_option *options, void **values, void **link) {
    for (unsigned i = 0; i < count; i++)
        if (options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER) *(char *)values[i] = '\0';
    give(link, links.add(std::make_shared<Link>()));
}

SERVE(DRIVER, QUERY, cuLinkAddData_v2, void *link, CUjitInputType type, const char *data, size_t size) {
    if (type != CU_JIT_INPUT_PTX && type != CU_JIT_INPUT_FATBINARY && type != CU_JIT_INPUT_CUBIN)
        lack("linking anything but PTX and fatbins with " + current_call->title());
    links[link].parts.emplace_back(data, size);
}

SERVE(DRIVER, QUERY, cuLinkAddFile_v2, void *link, CUjitInputType type, const char *path) {
    std::string content = file_content(path);
    serve_cuLinkAddData_v2(link, type, content.data(), content.size());
}

SERVE(DRIVER, QUERY, cuLinkComplete, void *handle, const void **image, size_t *size) {
    Link &link = links[handle];
    std::vector<std::string_view> request{"link", card().name};
    request.insert(request.end(), link.parts.begin(), link.parts.end());
    link.linked = ask(request).front();
    give(image, link.linked.c_str());
    give_if_asked(size, link.linked.size() + 1);
}

SERVE(DRIVER, QUERY, cuLinkDestroy, void *link) { links.remove(link); }
