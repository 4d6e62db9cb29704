/* Calls, and the local memory of each. A function's registers have one home, and the assembler saves them around
 * recursion.
 *
 * The call at depth d, from 1, has two slots of the local window: 2d for its variables, and 2d + 1 for what it passes
 * to its own calls. So its parameters are in the slot just below its variables, and nothing is copied.
 */
#include "machine/machine.h"

static Frame *frame_at(const Warp *w, u32 depth, u32 lane) { return &w->frames[(depth - 1) * LANES + lane]; }
static u32 variable_bytes(const ImageFunction *function) {
    return (function->local_bytes + MAX_ACCESS - 1) & -MAX_ACCESS;
}
static u32 bytes_of(const ImageFunction *function) { return variable_bytes(function) + function->passed_bytes; }

void enter_kernel(Warp *w) {
    if (!w->frames) return;
    const ImageFunction *kernel = ITEMS(ImageFunction, w->launch->image, w->launch->image->functions);
    EVERY_LANE(l) w->depth[l] = 1, *frame_at(w, 1, l) = (Frame){kernel, .cost = kernel->local_bytes};
    on_new_frame(w, w->live, 0, bytes_of(kernel));
}

/* Narrows a frame's variables to the array that is nearest to the address. */
static void choose_array(const Image *image, const ImageFunction *function, u64 address, Bounds *bounds) {
    const u32 *starts = ITEMS(u32, image, function->array_starts);
    s64 offset = address - bounds->address;
    u32 i = 0, count = function->array_starts.count;
    while (i + 1 < count && offset >= starts[i + 1] + i * LOCAL_GAP + LOCAL_GAP / 2) i++;
    bounds->address += starts[i] + i * LOCAL_GAP;
    bounds->offset += starts[i];
    bounds->size = (i + 1 < count ? starts[i + 1] : function->local_bytes) - starts[i];
}

/* False where that call has returned. The offset is that of lane 0, and each lane's lies `stack_bytes` further. */
bool local_bounds(Warp *w, u32 lane, u64 address, Bounds *bounds) {
    u32 slot = (u32)address >> SLOT_BITS;
    if (slot < 2 || slot / 2 > w->depth[lane]) return false;
    const Frame *frame = frame_at(w, slot / 2, lane);
    const ImageFunction *function = frame->function;
    *bounds =
        (Bounds){&w->local, LOCAL_WINDOW + (slot << SLOT_BITS) + SLOT_MIDDLE, function->passed_bytes, frame->start};
    if (slot & 1)
        bounds->offset += variable_bytes(function);
    else
        choose_array(w->launch->image, function, address, bounds);
    return bounds->size;
}

/* Those for which this address has the same bounds as for the first. */
u32 lanes_with_like_frames(const Warp *w, u32 lanes, u64 address) {
    u32 depth = ((u32)address >> SLOT_BITS) / 2;
    const Frame *first = frame_at(w, depth, first_lane(lanes));
    EACH_LANE(l, depth > 1 ? lanes : 0)
        if (depth > w->depth[l] || frame_at(w, depth, l)->function != first->function ||
            frame_at(w, depth, l)->start != first->start)
            lanes &= ~(1u << l);
    return lanes;
}

void op_frame_address(Warp *w, const Instruction *in, u32 lanes) {
    EACH_LANE(l, lanes) set(w, in->operand[0], l, frame_window(w, l) + in->offset);
}

static void push_frame(Warp *w, const Instruction *in, u32 lane, const ImageFunction *function) {
    const Launch *launch = w->launch;
    const Frame *caller = frame_at(w, w->depth[lane], lane);
    Frame frame = {function, pc_of(w, in) + 1, caller->start + bytes_of(caller->function),
                   caller->cost + function->local_bytes + LEAST_FRAME};
    u64 limit =
        MAX(launch->machine->stack_limit, launch->image->stack_bytes + launch->image->stack_depth * LEAST_FRAME);
    if (frame.cost > limit || w->depth[lane] == launch->stack_depth ||
        frame.start + bytes_of(function) > launch->stack_bytes)
        fault(w, in, lane, SIM_FAULTED,
              "overflowed its stack of %llu bytes, with calls %u deep. `cudaDeviceSetLimit(cudaLimitStackSize, ...)` "
              "gives it more",
              (unsigned long long)limit, w->depth[lane]);
    *frame_at(w, ++w->depth[lane], lane) = frame;
    on_new_frame(w, 1u << lane, frame.start, bytes_of(function));
}

/* A function's address is its position in the image's table, in a window of its own. */
void op_call(Warp *w, const Instruction *in, u32 lanes) {
    const Image *image = w->launch->image;
    for (u32 callers; lanes; lanes &= ~callers) {
        u64 address = get(w, in->operand[0], first_lane(lanes)), index = address - FUNCTION_WINDOW;
        const ImageFunction *function =
            index && index < image->functions.count ? &ITEMS(ImageFunction, image, image->functions)[index] : NULL;
        if (!function || function->entry == UINT32_MAX)
            fault(w, in, first_lane(lanes), SIM_FAULTED, "called something that is not a fitting function");
        callers = 0;
        EACH_LANE(l, lanes)
            if (get(w, in->operand[0], l) == address) push_frame(w, in, l, function), callers |= 1u << l;
        jump(w, callers, function->entry);
    }
}

void op_return(Warp *w, const Instruction *in, u32 lanes) {
    w->active &= ~lanes;
    EACH_LANE(l, lanes) w->lane_pc[l] = frame_at(w, w->depth[l]--, l)->return_to;
    wake(w, lanes);
}
