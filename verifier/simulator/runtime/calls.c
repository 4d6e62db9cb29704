/* Calls, and the local memory of each. A function's registers have one home, so only recursion saves them.
 *
 * The frame at depth d has two slots of the local window: 2d + 2 for its variables and 2d + 3 for parameters.
 */
#include "machine.h"

#define FUNCTION_WINDOW 0x4600000000000000ull /* plus its index, the address of a function */

/* A call's table: how many results and arguments it has, then one of these for each. */
typedef struct {
    u32 in_caller, in_callee, size;
} Passed;

static u8 *locals_of(const Frame *frame) { return frame->memory + frame->function->saved_count * sizeof(u64); }
static u8 *parameters_of(const Frame *frame) { return locals_of(frame) + frame->function->local_size; }
static u64 *saved_of(const Frame *frame) { return (u64 *)frame->memory; }

static Frame *push_frame(Warp *w, Stack *stack, const Function *function, const Instruction *call) {
    if (stack->depth == stack->capacity) {
        stack->frames = resized(w->launch, stack->frames, (2 * stack->capacity + 1) * sizeof(Frame));
        stack->capacity = 2 * stack->capacity + 1;
    }
    size_t size = function->local_size + function->parameter_size;
    Frame *frame = &stack->frames[stack->depth];
    *frame = (Frame){function, call, resized(w->launch, NULL, size + function->saved_count * sizeof(u64))};
    stack->depth++;
    memset(locals_of(frame), POISON, size);
    return frame;
}

static void unwind(Stack *stack, u32 depth) {
    while (stack->depth > depth) free(stack->frames[--stack->depth].memory);
}

void enter_kernel(Warp *w) {
    const Function *kernel = w->launch->plan.functions;
    if (!kernel->local_size && !kernel->parameter_size && w->launch->plan.function_count == 1) return;
    EACH_LANE(l, w->live) {
        unwind(&w->stack[l], 0);
        push_frame(w, &w->stack[l], kernel, NULL);
    }
}

void free_stacks(Warp *w) {
    EVERY_LANE(l) {
        unwind(&w->stack[l], 0);
        free(w->stack[l].frames);
    }
}

u64 frame_window(const Warp *w, u32 lane) { return LOCAL_WINDOW + ((u64)w->stack[lane].depth << (SLOT_BITS + 1)); }

/* Narrows a frame's local memory to the array that is nearest to the address. */
static void choose_array(Region *region, const Function *function, u64 address) {
    const u32 *starts = function->array_starts;
    s64 offset = address - region->base;
    u32 i = 0;
    while (i + 1 < function->array_count && offset >= starts[i + 1] + i * LOCAL_GAP + LOCAL_GAP / 2) i++;
    region->base += starts[i] + i * LOCAL_GAP;
    region->data += starts[i];
    region->size = (i + 1 < function->array_count ? starts[i + 1] : function->local_size) - starts[i];
}

/* The part of a frame whose slot holds the address; an empty region if that frame has returned. */
Region local_region(const Warp *w, u32 lane, u64 address) {
    u32 slot = (u32)address >> SLOT_BITS, depth = slot / 2 - 1;
    Region region = {LOCAL_WINDOW + (slot << SLOT_BITS) + SLOT_MIDDLE, .writable = true};
    if (depth < w->stack[lane].depth) {
        const Frame *frame = &w->stack[lane].frames[depth];
        region.data = slot & 1 ? parameters_of(frame) : locals_of(frame);
        region.size = slot & 1 ? frame->function->parameter_size : frame->function->local_size;
        if (!(slot & 1) && region.size) choose_array(&region, frame->function, address);
    }
    return region;
}

void op_frame_address(Warp *w, const Instruction *in, u32 lanes) {
    EACH_LANE(l, lanes) set(w, in->operand[0], l, frame_window(w, l) + in->offset);
}

static bool accepts(const Function *function, const Instruction *call) {
    const Passed *passed = (const Passed *)(call->table + 2);
    for (u32 i = 0; i < call->table[0] + call->table[1]; i++)
        if (passed[i].in_callee + passed[i].size > function->parameter_size) return false;
    return function->entry != UINT32_MAX;
}

void op_call(Warp *w, const Instruction *in, u32 lanes) {
    const Plan *plan = &w->launch->plan;
    const Passed *arguments = (const Passed *)(in->table + 2) + in->table[0];
    u32 unsent = lanes;
    while (unsent) {
        u64 address = get(w, in->operand[0], first_lane(unsent)), index = address - FUNCTION_WINDOW;
        if (!index || index >= plan->function_count || !accepts(&plan->functions[index], in))
            return pause_launch(w, in, unsent, BAD_JUMP);
        const Function *function = &plan->functions[index];
        u32 callers = 0;
        EACH_LANE(l, unsent) {
            if (get(w, in->operand[0], l) != address) continue;
            if (w->stack[l].depth > MAX_DEPTH) return pause_launch(w, in, 1u << l, STACK_OVERFLOW);
            Frame *frame = push_frame(w, &w->stack[l], function, in);
            for (const Passed *p = arguments; p < arguments + in->table[1]; p++)
                memcpy(parameters_of(frame) + p->in_callee, parameters_of(frame - 1) + p->in_caller, p->size);
            for (u32 i = 0; i < function->saved_count; i++) saved_of(frame)[i] = get(w, function->saved[i], l);
            callers |= 1u << l;
        }
        jump(w, callers, function->entry);
        unsent &= ~callers;
    }
}

void op_return(Warp *w, const Instruction *in, u32 lanes) {
    w->active &= ~lanes;
    EACH_LANE(l, lanes) {
        Stack *stack = &w->stack[l];
        const Frame *frame = &stack->frames[stack->depth - 1];
        const Passed *results = (const Passed *)(frame->call->table + 2);
        for (const Passed *p = results; p < results + frame->call->table[0]; p++)
            memcpy(parameters_of(frame - 1) + p->in_caller, parameters_of(frame) + p->in_callee, p->size);
        for (u32 i = 0; i < frame->function->saved_count; i++) set(w, frame->function->saved[i], l, saved_of(frame)[i]);
        w->lane_pc[l] = pc_of(w, frame->call) + 1;
        unwind(stack, stack->depth - 1);
    }
    wake(w, lanes);
}
