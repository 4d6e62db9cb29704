/* Keeping findings, counting their threads, and the words that all of them use. */
#include "findings.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_PLACES = 6 };

struct Finding {
    const char *kind, *kernel;
    const void *subject;
    u32 lines[2];
    u64 threads;
    u32 gravity;
    SimPlace places[MAX_PLACES];
    u32 place_count, context_count;
    char memory[SIM_NAME_BYTES], text[SIM_MESSAGE_BYTES], advice[SIM_MESSAGE_BYTES / 4];
};

#define FORMAT_INTO(buffer, format)                                        \
    do {                                                                   \
        va_list values;                                                    \
        va_start(values, format);                                          \
        size_t used = strlen(buffer);                                      \
        vsnprintf((buffer) + used, sizeof(buffer) - used, format, values); \
        va_end(values);                                                    \
    } while (0)

/* ---- Words ---- */

Words words(const char *format, ...) {
    Words made = {""};
    FORMAT_INTO(made.text, format);
    return made;
}

Words grouped(s64 number) {
    if (number > -1000 && number < 1000) return words("%d", (int)number);
    return words("%s,%03d", grouped(number / 1000).text, abs((int)(number % 1000)));
}

Words counted(u64 count, const char *noun) {
    return words("%s %s%s", grouped(count).text, noun, count == 1 ? "" : "s");
}

static Words line_name(const char *path, u32 line) {
    const char *slash = strrchr(path, '/');
    return words("%s:%u", slash ? slash + 1 : path, line);
}

static const ImagePlace *place_of(const SimKernel *kernel, const Instruction *in) {
    return &ITEMS(ImagePlace, kernel->image, kernel->image->places)[in->place];
}

Words place_name(const SimKernel *kernel, const Instruction *in) {
    return line_name(text_at(kernel->image, place_of(kernel, in)->file), place_of(kernel, in)->line);
}

Words host_place_name(const SimPlace *place) { return line_name(place->file, place->line); }

/* Without the axes that the launch does not use. */
static Words position(u32 index, const u32 sizes[3]) {
    u32 x = index % sizes[0], y = index / sizes[0] % sizes[1], z = index / sizes[0] / sizes[1];
    return sizes[2] > 1 ? words("(%u, %u, %u)", x, y, z) : sizes[1] > 1 ? words("(%u, %u)", x, y) : words("%u", x);
}

Words thread_name(const Launch *launch, u32 block, u32 thread) {
    const SimLaunch *request = &launch->request;
    return words("thread %s of block %s", position(thread, request->block).text, position(block, request->grid).text);
}

Words lane_name(const Warp *w, u32 lane) { return thread_name(w->launch, w->block->index, w->index * LANES + lane); }

Words opening(const Warp *w, const Instruction *in, u32 lane) {
    const SimKernel *kernel = w->launch->kernel;
    return words("In `%s` at %s, %s", kernel->info.name, place_name(kernel, in).text, lane_name(w, lane).text);
}

const char *verb(Deed deed) { return deed == READS ? "reads" : deed == WRITES ? "writes" : "atomically updates"; }

/* ---- Arrays. One whose name is a phrase has no elements to name. ---- */

static Array named(const char *name, u32 element_size) {
    return (Array){words("%s", name), strchr(name, ' ') ? words("%s", name) : words("`%s`", name), element_size};
}

Array buffer_array(const Launch *launch, const Buffer *buffer) {
    const SimBuffer *given = &buffer->given;
    if (given->name[0]) return named(given->name, given->element_size);
    for (u32 i = 0; launch && i < launch->image->parameters.count; i++) {
        const SimParameter *parameter = &launch->kernel->info.parameters[i];
        const ParameterName *name = &ITEMS(ParameterName, launch->image, launch->image->parameter_names)[i];
        u64 value = parameter->size == 8 ? value_at(launch->parameters->given.data + parameter->offset, 8) : 0;
        const char *text = text_at(launch->image, name->name);
        if (value == given->address && text[0]) return named(text, name->element_size);
        if (value - given->address < given->size)
            return named((text[0] ? words("the allocation that `%s` points into", text)
                                  : words("the allocation that argument %u points into", i + 1))
                             .text,
                         0);
    }
    return named("an allocation", 0);
}

Array shared_array(const Launch *launch, const SharedVariable *variable) {
    Array array = named(text_at(launch->image, variable->name), 0);
    if (array.title.text[0] == '`')
        array.title =
            words("the %s %s", variable->is_dynamic ? "dynamic shared memory" : "shared variable", array.title.text);
    return array;
}

const SharedVariable *shared_variable_at(const Launch *launch, u32 offset) {
    return &ITEMS(SharedVariable, launch->image,
                  launch->image->shared)[(u32)shared_address(launch, offset) >> SHARED_OFFSET_BITS];
}

Array array_at(const Launch *launch, const Memory *memory, u64 *offset) {
    if (memory->space == GLOBAL) return buffer_array(launch, memory->buffer);
    if (memory->space == LOCAL) return (Array){words("local memory"), words("an array in its local memory")};
    const SharedVariable *variable = shared_variable_at(launch, *offset);
    *offset -= variable->offset;
    return shared_array(launch, variable);
}

Words element_name(const Array *array, s64 offset, u32 width) {
    s64 size = array->element_size ? array->element_size : width;
    if (strchr(array->name.text, ' ') || !size) return words("");
    return words("%s[%lld]", array->name.text, (long long)((offset - (offset < 0 ? size - 1 : 0)) / size));
}

/* ---- Findings ---- */

Finding *new_host_finding(const char *kind, const char *kernel) {
    Finding *finding = calloc(1, sizeof *finding);
    if (finding) finding->kind = kind, finding->kernel = kernel;
    return finding;
}

void findings_warp_start(Warp *w) {
    if (w->checks.has_counted) memset(w->checks.counted, 0, sizeof w->checks.counted);
    w->checks.has_counted = false;
}

static void count_lanes(Warp *w, u32 lanes, u32 index) {
    w->launch->findings.items[index]->threads += __builtin_popcount(lanes & ~w->checks.counted[index]);
    w->checks.counted[index] |= lanes;
    w->checks.has_counted = true;
}

static u32 position_of(const Findings *findings, const char *kind, const u32 lines[2], const void *subject) {
    u32 i = 0;
    while (i < findings->count && (memcmp(findings->items[i]->lines, lines, 2 * sizeof *lines) ||
                                   findings->items[i]->subject != subject || strcmp(findings->items[i]->kind, kind)))
        i++;
    return i;
}

Finding *graver_finding(Warp *w, u32 lanes, const char *kind, const Instruction *in, const Instruction *other,
                        const void *subject, u32 gravity) {
    go_alone(w->worker);
    Findings *findings = &w->launch->findings;
    u32 lines[2] = {MIN(in->place, (other ?: in)->place), MAX(in->place, (other ?: in)->place)};
    u32 position = position_of(findings, kind, lines, subject);
    /* Past this many, the launch has failed in so many ways that more would not be read. */
    if (position == MAX_FINDINGS) return NULL;
    bool is_new = position == findings->count;
    if (is_new && !(findings->items[position] = new_host_finding(kind, NULL)))
        stop_launch(w->worker, SIM_OUT_OF_MEMORY);
    findings->count += is_new;
    count_lanes(w, lanes, position);
    Finding *finding = findings->items[position];
    if (!is_new && gravity <= finding->gravity) return NULL;
    *finding = (Finding){kind, w->launch->kernel->info.name, subject, {lines[0], lines[1]}, finding->threads, gravity};
    add_place(finding, w->launch->kernel, in);
    if (other) add_place(finding, w->launch->kernel, other);
    return finding;
}

Finding *new_finding(Warp *w, u32 lanes, const char *kind, const Instruction *in, const Instruction *other,
                     const void *subject) {
    return graver_finding(w, lanes, kind, in, other, subject, 0);
}

void say(Finding *finding, const char *format, ...) { FORMAT_INTO(finding->text, format); }
void advise(Finding *finding, const char *format, ...) { FORMAT_INTO(finding->advice, format); }
void name_memory(Finding *finding, const char *name) { snprintf(finding->memory, sizeof finding->memory, "%s", name); }

static bool keep_place(Finding *finding, const char *file, u32 line) {
    for (u32 i = 0; i < finding->place_count; i++)
        if (finding->places[i].line == line && !strcmp(finding->places[i].file, file)) return false;
    if (finding->place_count == MAX_PLACES) return false;
    SimPlace *place = &finding->places[finding->place_count++];
    snprintf(place->file, sizeof place->file, "%s", file);
    place->line = line;
    return true;
}

void add_place(Finding *finding, const SimKernel *kernel, const Instruction *in) {
    keep_place(finding, text_at(kernel->image, place_of(kernel, in)->file), place_of(kernel, in)->line);
}

void add_host_place(Finding *finding, const SimPlace *place) { keep_place(finding, place->file, place->line); }

void say_history(Finding *finding, SimMachine *machine, u64 tag, bool freed) {
    SimPlace place = {""};
    if (tag && machine->listener.locate) machine->listener.locate(machine->listener.context, tag, freed, &place);
    if (!place.line) return;
    say(finding, " It was %s at %s.", freed ? "freed" : "allocated", host_place_name(&place).text);
    finding->context_count += keep_place(finding, place.file, place.line);
}

void deliver_finding(SimMachine *machine, Finding *finding) {
    if (finding->threads > 1) say(finding, " %s have this fault.", counted(finding->threads, "thread").text);
    if (finding->advice[0]) say(finding, " %s", finding->advice);
    SimFinding told = {.kind = finding->kind,
                       .text = finding->text,
                       .kernel = finding->kernel,
                       .memory = finding->memory,
                       .places = finding->places,
                       .place_count = finding->place_count,
                       .context_count = finding->context_count,
                       .threads = finding->threads};
    machine->listener.on_finding(machine->listener.context, &told);
    free(finding);
}

void deliver_findings(Launch *launch) {
    for (u32 i = 0; i < launch->findings.count; i++) deliver_finding(launch->machine, launch->findings.items[i]);
    launch->findings.count = 0;
}
