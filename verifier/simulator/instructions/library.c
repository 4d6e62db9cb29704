/* The functions that device code may call: `printf`, `assert`, `malloc` and `free`.
 *
 * The instruction's table has the offsets of the result and then of each argument, among what its frame passes.
 */
#include <stdio.h>

#include "checks/findings.h"

enum { MOST_OUTPUT = 1 << 20 /* bytes, as CUDA's own buffer */, LONGEST_TEXT = 1 << 14, MOST_FREED = 1 << 12 };
#define HEAP_WINDOW 0x4800000000000000ull /* its addresses are never used twice, so a stale pointer always shows */

static u64 passed_address(const Warp *w, const Instruction *in, u32 lane, u32 index) {
    return frame_window(w, lane) + (1 << SLOT_BITS) + SLOT_MIDDLE + in->table[index];
}

static u64 read_value(Warp *w, const Instruction *in, u32 lane, u64 address, u32 size) {
    Parcel parcel;
    open_parcel(&parcel, size);
    EVERY_LANE(l) parcel.address[l] = address;
    load(w, in, 1u << lane, &parcel);
    return value_at(PIECE(&parcel, lane), size);
}

static u64 argument(Warp *w, const Instruction *in, u32 lane, u32 index, u32 size) {
    return read_value(w, in, lane, passed_address(w, in, lane, 1 + index), size);
}

static void give_result(Warp *w, const Instruction *in, u32 lane, u64 value, u32 size) {
    Parcel parcel;
    open_parcel(&parcel, size);
    EVERY_LANE(l) parcel.address[l] = passed_address(w, in, lane, 0);
    memcpy(PIECE(&parcel, lane), &value, size);
    if (in->table[0] != UINT32_MAX) store(w, in, 1u << lane, &parcel);
}

static const char *read_text(Warp *w, const Instruction *in, u32 lane, u64 address, char text[LONGEST_TEXT]) {
    if (!address) return "(null)";
    u32 length = 0;
    while (length < LONGEST_TEXT - 1 && (text[length] = read_value(w, in, lane, address + length, 1))) length++;
    text[length] = 0;
    return text;
}

/* Output and the heap are shared by all blocks, and outlast the launch. */
static void begin_effect(Warp *w) {
    go_alone(w->worker);
    w->launch->has_other_effects = true;
}

/* ---- printf ---- */

typedef struct {
    Warp *w;
    const Instruction *in;
    u32 lane, count;
    u64 next; /* each argument lies at a multiple of its size */
} Arguments;

static u64 next_argument(Arguments *arguments, u32 size) {
    u64 address = (arguments->next + size - 1) / size * size;
    arguments->next = address + size, arguments->count++;
    return address ? read_value(arguments->w, arguments->in, arguments->lane, address, size) : 0;
}

static void print(Launch *launch, const char *text, size_t size) {
    static const char CUT[] = "\n[The rest of the kernel's output is left out.]\n";
    const SimListener *listener = &launch->machine->listener;
    if (launch->printed >= MOST_OUTPUT || !size) return;
    listener->on_output(listener->context, text, size);
    if ((launch->printed += size) >= MOST_OUTPUT) listener->on_output(listener->context, CUT, sizeof CUT - 1);
}

/* Copies a width or a precision into the host's format, as a number that is small enough to print. */
static int field(Arguments *arguments, const char **format) {
    long value = **format == '*'                      ? (++*format, (s32)next_argument(arguments, 4))
                 : **format >= '0' && **format <= '9' ? strtol(*format, (char **)format, 10)
                                                      : 0;
    return CLAMP(value, -LONGEST_TEXT / 2, LONGEST_TEXT / 2);
}

/* `format` is just past a `%`. Returns where the conversion ends. */
static const char *convert(Arguments *arguments, const char *format, char out[LONGEST_TEXT]) {
    const char *start = format, *flags = format;
    format += strspn(format, "-+ #0");
    int flag_count = MIN(format - flags, 8), width = field(arguments, &format),
        precision = *format == '.' ? (format++, field(arguments, &format)) : -1;
    const char *length = format;
    format += strspn(format, "hlzjtL");
    bool is_long = format > length && *length != 'h';
    char host[24], text[LONGEST_TEXT];
    bool is_integer = *format && strchr("diouxX", *format);
    snprintf(host, sizeof host, "%%%.*s*.*%.*s%c", flag_count, flags,
             !is_integer ? 0
             : is_long   ? 2
                         : (int)MIN(strspn(length, "h"), 2),
             is_long ? "ll" : length, *format);
    if (*format && strchr("eEfFgGaA", *format)) {
        union {
            u64 bits;
            double value;
        } number = {next_argument(arguments, 8)};
        snprintf(out, LONGEST_TEXT, host, width, precision, number.value);
    } else if (*format == 's') {
        snprintf(out, LONGEST_TEXT, host, width, precision,
                 read_text(arguments->w, arguments->in, arguments->lane, next_argument(arguments, 8), text));
    } else if (*format == 'p' || (is_integer && is_long)) {
        snprintf(out, LONGEST_TEXT, host, width, precision, next_argument(arguments, 8));
    } else if (is_integer || *format == 'c') {
        snprintf(out, LONGEST_TEXT, host, width, precision, (int)next_argument(arguments, 4));
    } else {
        strcpy(out, "%");
        return *start == '%' ? start + 1 : start;
    }
    return format + 1;
}

void op_print(Warp *w, const Instruction *in, u32 lanes) {
    begin_effect(w);
    EACH_LANE(l, lanes) {
        char text[LONGEST_TEXT], converted[LONGEST_TEXT];
        Arguments arguments = {w, in, l, 0, argument(w, in, l, 1, 8)};
        const char *format =
            w->launch->printed < MOST_OUTPUT ? read_text(w, in, l, argument(w, in, l, 0, 8), text) : "";
        while (*format) {
            size_t plain = strcspn(format, "%");
            print(w->launch, format, plain);
            if (!*(format += plain)) break;
            format = convert(&arguments, format + 1, converted);
            print(w->launch, converted, strlen(converted));
        }
        give_result(w, in, l, arguments.count, 4);
    }
}

/* ---- assert ---- */

void op_assert(Warp *w, const Instruction *in, u32 lanes) {
    u32 lane = first_lane(lanes);
    char condition[LONGEST_TEXT], file[LONGEST_TEXT];
    SimPlace place = {.line = argument(w, in, lane, 2, 4)};
    snprintf(place.file, sizeof place.file, "%s", read_text(w, in, lane, argument(w, in, lane, 1, 8), file));
    Words written = host_place_name(&place);
    bool is_elsewhere = place.line && strcmp(written.text, place_name(w->launch->kernel, in).text);
    fault(w, in, lane, SIM_ASSERTED, "failed the assertion `%s`%s",
          read_text(w, in, lane, argument(w, in, lane, 0, 8), condition),
          is_elsewhere ? words(" (%s)", written.text).text : "");
}

/* ---- The heap ---- */

static u64 heap_cost(u64 size) { return (size + 15) / 16 * 16 + 16; }

void op_allocate(Warp *w, const Instruction *in, u32 lanes) {
    begin_effect(w);
    SimMachine *machine = w->launch->machine;
    EACH_LANE(l, lanes) {
        u64 size = argument(w, in, l, 0, 8);
        bool fits = size < machine->heap_limit && machine->heap_used + heap_cost(size) <= machine->heap_limit;
        SimBuffer wanted = {HEAP_WINDOW + machine->heap_next, size, .is_writable = true,
                            .name = "a block from `malloc`"};
        const Buffer *block = fits ? add_own_buffer(machine, wanted, MAX_ACCESS) : NULL;
        if (block) machine->heap_used += heap_cost(size), machine->heap_next += heap_cost(size) + 4096;
        give_result(w, in, l, block ? wanted.address : 0, 8);
    }
}

void op_free(Warp *w, const Instruction *in, u32 lanes) {
    begin_effect(w);
    SimMachine *machine = w->launch->machine;
    EACH_LANE(l, lanes) {
        u64 address = argument(w, in, l, 0, 8);
        const SimBuffer *block = address - HEAP_WINDOW < machine->heap_next ? sim_buffer_at(machine, address) : NULL;
        if (!address) continue;
        if (!block || block->address != address)
            fault(w, in, l, SIM_FAULTED,
                  "freed the address %#llx, which `malloc` did not give or which is already free",
                  (unsigned long long)address);
        machine->heap_used -= heap_cost(block->size), machine->heap_freed++;
        sim_free_buffer(machine, address);
    }
}

/* Between launches, since a worker may point to one. The oldest go first. */
void forget_freed_heap(SimMachine *machine) {
    if (machine->heap_freed <= MOST_FREED) return;
    u32 kept = buffer_position(machine, HEAP_WINDOW);
    for (u32 i = kept; i < machine->buffer_count; i++) {
        Buffer *buffer = machine->buffers[i];
        if (buffer->is_freed && machine->heap_freed > MOST_FREED / 2)
            machine->heap_freed--, free(buffer);
        else
            machine->buffers[kept++] = buffer;
    }
    machine->buffer_count = kept;
}
