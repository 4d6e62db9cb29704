/* Loading an image: its variables, and the addresses of its instructions' code. */
#include <dlfcn.h>
#include <stdio.h>

#include "machine.h"

struct Variable {
    Variable *next;
    const SimKernel *declared_in;
    const ImageVariable *declared;
    Buffer *buffer;
    bool is_placed; /* the buffer is the caller's */
};

struct Placement {
    Placement *next;
    u64 address;
    char symbol[];
};

SimModule *sim_create_module(SimMachine *machine) {
    SimModule *module = calloc(1, sizeof *module);
    if (module) *module = (SimModule){machine, machine->modules}, machine->modules = module;
    return module;
}

static void free_kernel(SimKernel *kernel) {
    free((void *)kernel->image), free(kernel->variable_addresses), free(kernel);
}

void sim_destroy_module(SimModule *module) {
    for (Variable *variable; (variable = module->variables); free(variable)) {
        module->variables = variable->next;
        if (!variable->is_placed) remove_buffer(module->machine, variable->buffer);
    }
    for (Placement *placement; (placement = module->placements); free(placement)) module->placements = placement->next;
    for (SimKernel *kernel; (kernel = module->kernels); free_kernel(kernel)) {
        module->kernels = kernel->next;
        on_kernel_unloaded(kernel);
    }
    SimModule **place = &module->machine->modules;
    while (*place != module) place = &(*place)->next;
    *place = module->next;
    free(module);
}

bool sim_place_variable(SimModule *module, const char *name, u64 address) {
    Placement *placement = malloc(sizeof *placement + strlen(name) + 1);
    if (!placement) return false;
    *placement = (Placement){module->placements, address};
    strcpy(placement->symbol, name);
    return module->placements = placement;
}

static Buffer *placed_buffer(const SimModule *module, const char *symbol) {
    for (const Placement *placement = module->placements; placement; placement = placement->next)
        if (!strcmp(placement->symbol, symbol)) return buffer_at(module->machine, placement->address);
    return NULL;
}

SimBuffer *sim_variable(SimModule *module, const char *name) {
    for (Variable *variable = module->variables; variable; variable = variable->next)
        if (!strcmp(text_at(variable->declared_in->image, variable->declared->symbol), name))
            return &variable->buffer->given;
    return NULL;
}

/* It holds zeros. */
static void initialise(const Variable *variable) {
    const Image *image = variable->declared_in->image;
    const ImageVariable *declared = variable->declared;
    u8 *data = variable->buffer->given.data;
    memcpy(data, ITEMS(u8, image, declared->bytes), declared->bytes.count);
    for (u32 i = 0; i < declared->pointers.count; i++) {
        const ImagePointer *pointer = &ITEMS(ImagePointer, image, declared->pointers)[i];
        u64 value = (variable->declared_in->variable_addresses[pointer->variable] + pointer->addend) >> pointer->shift;
        memcpy(data + pointer->at, &value, pointer->size);
    }
}

void sim_reset_module(SimModule *module) {
    for (const Variable *variable = module->variables; variable; variable = variable->next) {
        const SimBuffer *buffer = &variable->buffer->given;
        memset(buffer->data, 0, buffer->size);
        initialise(variable);
        sim_host_wrote(module->machine, buffer->address, buffer->size);
    }
}

static SimBuffer *add_variable(SimKernel *kernel, const ImageVariable *declared) {
    SimModule *module = kernel->module;
    SimBuffer given = {.size = MAX(declared->size, 1),
                       .element_size = declared->element_size,
                       .is_writable = !declared->is_constant,
                       .is_initialised = true};
    snprintf(given.name, sizeof given.name, "%s", text_at(kernel->image, declared->name));
    Variable *variable = malloc(sizeof *variable);
    Buffer *placed = placed_buffer(module, text_at(kernel->image, declared->symbol));
    if (placed) strcpy(placed->given.name, given.name), placed->given.element_size = given.element_size;
    Buffer *buffer = variable ? placed ?: add_own_buffer(module->machine, given, MAX(declared->alignment, 256)) : NULL;
    if (!buffer) {
        write_message(module->machine, "The simulator has no memory for the %llu bytes of `%s`.",
                      (unsigned long long)given.size, given.name);
        return free(variable), NULL;
    }
    *variable = (Variable){module->variables, kernel, declared, buffer, placed};
    module->variables = variable;
    return &buffer->given;
}

static bool add_variables(SimKernel *kernel) {
    const Image *image = kernel->image;
    const Variable *older = kernel->module->variables;
    for (u32 i = 0; i < image->variables.count; i++) {
        const ImageVariable *declared = &ITEMS(ImageVariable, image, image->variables)[i];
        const SimBuffer *buffer =
            sim_variable(kernel->module, text_at(image, declared->symbol)) ?: add_variable(kernel, declared);
        if (!buffer) return false;
        kernel->variable_addresses[i] = buffer->address;
    }
    for (const Variable *variable = kernel->module->variables; variable != older; variable = variable->next)
        initialise(variable);
    return true;
}

/* Libraries stay loaded, since other kernels use the same arithmetic. */
static void *routine_address(SimMachine *machine, const Image *image, const Routine *routine) {
    const char *library = text_at(image, routine->library), *name = text_at(image, routine->name);
    void *handle = library[0] ? dlopen(library, RTLD_NOW | RTLD_LOCAL) : NULL;
    void *address = !library[0] ? (void *)native_named(name) : handle ? dlsym(handle, name) : NULL;
    if (!address)
        write_message(machine, "The simulator cannot load its code for `%s`: %s.", name,
                      library[0] ? dlerror() : "it was not built");
    return address;
}

static bool link_code(SimKernel *kernel) {
    const Image *image = kernel->image;
    void **addresses = calloc(image->routines.count + 1, sizeof *addresses);
    bool is_linked = addresses;
    for (u32 i = 0; is_linked && i < image->routines.count; i++)
        is_linked = (addresses[i + 1] =
                         routine_address(kernel->module->machine, image, &ITEMS(Routine, image, image->routines)[i]));
    Instruction *code = (Instruction *)(kernel->code = ITEMS(Instruction, image, image->code));
    const u8 *base = (const u8 *)image;
    for (Instruction *in = code; is_linked && in < code + image->code.count; in++) {
        in->run = addresses[(u64)in->run], in->together = addresses[(u64)in->together];
        in->operand = (const Operand *)(base + (u64)in->operand), in->use = base + (u64)in->use;
        if (in->table) in->table = (const u32 *)(base + (u64)in->table);
    }
    free(addresses);
    return is_linked;
}

static SimKernelInfo info_of(const Image *image) {
    SimKernelInfo info = {
        .name = text_at(image, image->name),
        .parameters = ITEMS(SimParameter, image, image->parameters),
        .parameter_count = image->parameters.count,
        .parameter_bytes = image->parameter_bytes,
        .static_shared = image->static_shared,
        .local_bytes = image->functions.count ? ITEMS(ImageFunction, image, image->functions)->local_bytes : 0,
        .registers = image->registers,
        .max_threads = MIN(image->max_threads ?: 1024, most_warps_by_registers(image->registers) * LANES),
        .target_sm = image->target_sm};
    memcpy(info.required_block, image->required_block, sizeof info.required_block);
    memcpy(info.required_cluster, image->required_cluster, sizeof info.required_cluster);
    return info;
}

SimKernel *sim_load(SimModule *module, const u8 *bytes, size_t size) {
    write_message(module->machine, "The simulator ran out of memory for a kernel's code.");
    SimKernel *kernel = calloc(1, sizeof *kernel);
    Image *image = malloc(size);
    u64 *addresses =
        image ? calloc(((Image *)memcpy(image, bytes, size))->variables.count + 1, sizeof *addresses) : NULL;
    if (!kernel || !addresses) return free(kernel), free(image), free(addresses), NULL;
    *kernel = (SimKernel){module, module->kernels, info_of(image), image, .variable_addresses = addresses};
    module->kernels = kernel; /* even if it fails, since its variables may point into it */
    return link_code(kernel) && add_variables(kernel) ? kernel : NULL;
}

const SimKernelInfo *sim_kernel_info(const SimKernel *kernel) { return &kernel->info; }
