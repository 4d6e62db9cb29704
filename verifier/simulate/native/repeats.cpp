#include "repeats.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>

#include "device.h"
#include "memory.h"

constexpr size_t MOST_RUNS = 64, MOST_SPANS = 1 << 18;

using Digest = std::array<uint64_t, 4>;

struct PastRun {
    std::string recipe;
    std::vector<SimSpan> footprint;
    Digest left;     // of those bytes, when it ended
    bool is_settled; // from there, it would end there again
};
static LASTING(past_runs, std::deque<PastRun>);

// The rounds of XXH64, with all four lanes kept. It must be as fast as reading memory.
static void absorb(Digest &digest, const uint8_t *bytes, size_t size) {
    auto round = [](Digest &lanes, const Digest &words) {
        for (size_t i = 0; i < 4; i++) {
            uint64_t sum = lanes[i] + words[i] * 0xc2b2ae3d27d4eb4f;
            lanes[i] = (sum << 31 | sum >> 33) * 0x9e3779b185ebca87;
        }
    };
    Digest lanes = digest, words;
    for (; size >= sizeof words; bytes += sizeof words, size -= sizeof words) {
        memcpy(&words, bytes, sizeof words);
        round(lanes, words);
    }
    memcpy(&(words = {}), bytes, size);
    round(lanes, words);
    digest = lanes;
}

// Nothing if any of it is freed or uninitialised, which its bytes would not show.
static std::optional<Digest> digest_of(const std::vector<SimSpan> &footprint) {
    Digest digest{};
    for (const SimSpan &span : footprint) {
        const SimBuffer *buffer = sim_buffer_at(machine(), span.address);
        if (!buffer || buffer->tag != span.tag || span.address + span.size > buffer->address + buffer->size ||
            sim_is_uninitialised(machine(), span.address, span.size, SIM_USE_COMPARED))
            return std::nullopt;
        absorb(digest, buffer->data + (span.address - buffer->address), span.size);
    }
    return digest;
}

static bool reads_what_it_writes(const std::vector<SimSpan> &footprint) {
    Ranges read, written;
    for (const SimSpan &span : footprint) {
        if (span.is_atomic) return true;
        (span.is_written ? written : read).push_back({span.address, span.address + span.size});
    }
    return first_shared_byte(tidied(std::move(read)), tidied(std::move(written))).has_value();
}

static bool is_same(const std::vector<SimSpan> &one, const std::vector<SimSpan> &other) {
    auto is_same_span = [](const SimSpan &a, const SimSpan &b) { return a.address == b.address && a.size == b.size; };
    return std::equal(one.begin(), one.end(), other.begin(), other.end(), is_same_span);
}

static std::optional<PastRun> taken_run(const Recipe &recipe) {
    auto found = std::find_if(past_runs.begin(), past_runs.end(),
                              [&](const PastRun &run) { return run.recipe == recipe.bytes; });
    if (found == past_runs.end()) return std::nullopt;
    PastRun run = std::move(*found);
    past_runs.erase(found);
    return run;
}

static void remember(PastRun run) {
    past_runs.push_front(std::move(run));
    if (past_runs.size() > MOST_RUNS) past_runs.pop_back();
}

void run_unless_repeated(Step &step, const Recipe &recipe, const std::function<bool()> &work) {
    std::optional<PastRun> last = taken_run(recipe);
    bool starts_as_left = last && digest_of(last->footprint) == last->left;
    if (starts_as_left && last->is_settled) {
        step.touch_footprint(last->footprint);
        return remember(std::move(*last));
    }
    uint64_t reported = report_count();
    if (!work() || report_count() != reported || step.footprint.size() > MOST_SPANS) return;
    std::optional<Digest> left = digest_of(step.footprint);
    if (!left) return;
    bool changed_nothing = starts_as_left && left == last->left && is_same(step.footprint, last->footprint);
    remember({recipe.bytes, step.footprint, *left, changed_nothing || !reads_what_it_writes(step.footprint)});
}

void forget_repeats() { past_runs.clear(); }
