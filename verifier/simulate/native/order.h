// What is ordered before what.
//
// All work runs at once, in the order that it was issued. What a GPU would promise is kept beside it, as vector clocks:
// each stream has one, and so has the host. Two steps that touch the same bytes, where neither's clock covers the
// other, are a `stream` finding. The host's threads share one clock, since their own locks cannot be seen.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "api.h"
#include "reports.h"

struct Moment {
    uint32_t timeline;
    uint64_t tick;
};

class Clock {
   public:
    uint64_t operator[](uint32_t timeline) const { return timeline < ticks_.size() ? ticks_[timeline] : 0; }
    bool covers(Moment moment) const { return (*this)[moment.timeline] >= moment.tick; }
    void advance_to(Moment moment);
    // Whether that changed it.
    bool join(const Clock &other);

   private:
    std::vector<uint64_t> ticks_;
};

// All that the host has waited for.
extern Clock &host_clock;
void wait_for(const Clock &clock);
void wait_for_device();

// For findings: "a stream", and where it was made.
struct Origin {
    const char *noun;
    const Site *site = nullptr;

    std::string title() const { return noun + (at(site).empty() ? "" : " made" + at(site)); }
};

// Steps that follow one another: those of a stream, or of one branch of a graph.
struct Timeline {
    explicit Timeline(Origin origin);
    Timeline(const Timeline &) = delete;
    ~Timeline();

    Origin origin;
    uint32_t index;
    Clock clock;
    std::vector<SimSpan> last_footprint; // if its last step was a kernel, which a dependent launch may overlap
};

struct Operation {
    std::string title; // such as "`cudaMemcpy`"
    const Site *site;
    Origin stream;
    Moment moment;

    std::string described() const { return title + at(site) + ", on " + stream.title(); }
};

struct Range {
    uint64_t start, end;
};
using Ranges = std::vector<Range>; // in order, and apart
std::optional<uint64_t> first_shared_byte(const Ranges &a, const Ranges &b);

enum class Mode { READ, ATOMIC, WRITE, ALLOCATE, FREE };

struct Access {
    std::shared_ptr<const Operation> operation;
    Mode mode;
    Ranges ranges;
};

struct Conflict {
    const Access *earlier;
    uint64_t address;
};

// The accesses to one allocation that the host has not waited for.
class History {
   public:
    // An access that `clock` does not cover, and that cannot run beside this one.
    std::optional<Conflict> conflict(const Clock &clock, Mode mode, const Ranges &ranges) const;
    void add(Access access);
    // Takes out those that the host has waited for.
    std::vector<Access> take_finished();
    bool is_empty() const { return tracks_.empty(); }

    template <class Visit>
    void for_each(Visit visit) const {
        for (const auto &track : tracks_)
            for (const Access &access : track) visit(access);
    }

   private:
    std::vector<std::vector<Access>> tracks_; // one for each timeline, oldest first, and never empty
};

struct Allocation;

void report_conflict(const Operation &later, Mode mode, const Allocation &allocation, Conflict conflict);

// One operation, as it runs.
class Step {
   public:
    Step(Timeline &timeline, std::string title, const Site *site);

    // Reports any conflict, and remembers the access.
    void touch(Allocation &allocation, Mode mode, Ranges ranges);
    // The same for each of these, which become its footprint.
    void touch_footprint(std::vector<SimSpan> spans);

    Timeline &timeline;
    std::shared_ptr<const Operation> operation;
    std::vector<SimSpan> footprint;  // of a kernel, or of a library's call
    std::vector<SimSpan> unfinished; // the footprint of the kernel just before it, unless the host has waited for that
};
