#include "order.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "memory.h"
#include "watch.h"

// For each allocation and stream. Older accesses are forgotten, which can only hide a finding.
constexpr size_t MOST_ACCESSES = 4096;
// How far back an access looks for ones that it makes redundant.
constexpr size_t RECENT_ACCESSES = 4;

LASTING(host_clock, Clock);
static LASTING(issued_clock, Clock);
static LASTING(retired_timelines, std::deque<uint32_t>);
static uint32_t timeline_count;

void Clock::advance_to(Moment moment) {
    if (ticks_.size() <= moment.timeline) ticks_.resize(moment.timeline + 1);
    ticks_[moment.timeline] = moment.tick;
}

bool Clock::join(const Clock &other) {
    bool changed = false;
    if (ticks_.size() < other.ticks_.size()) ticks_.resize(other.ticks_.size());
    for (size_t i = 0; i < other.ticks_.size(); i++) {
        changed |= other.ticks_[i] > ticks_[i];
        ticks_[i] = std::max(ticks_[i], other.ticks_[i]);
    }
    return changed;
}

void wait_for(const Clock &clock) {
    if (host_clock.join(clock)) open_finished_pages();
}

void wait_for_device() { wait_for(issued_clock); }

// A timeline whose work is over gives its index to a new one, so that clocks stay short.
Timeline::Timeline(Origin origin) : origin(origin) {
    if (retired_timelines.empty() || host_clock[retired_timelines.front()] < issued_clock[retired_timelines.front()]) {
        index = timeline_count++;
    } else {
        index = retired_timelines.front();
        retired_timelines.pop_front();
    }
}

Timeline::~Timeline() { retired_timelines.push_back(index); }

std::optional<uint64_t> first_shared_byte(const Ranges &a, const Ranges &b) {
    for (auto i = a.begin(), j = b.begin(); i != a.end() && j != b.end();) {
        if (i->end <= j->start)
            ++i;
        else if (j->end <= i->start)
            ++j;
        else
            return std::max(i->start, j->start);
    }
    return std::nullopt;
}

static bool contains(const Ranges &outer, const Ranges &inner) {
    auto around = outer.begin();
    for (const Range &range : inner) {
        while (around != outer.end() && around->end < range.end) ++around;
        if (around == outer.end() || around->start > range.start) return false;
    }
    return true;
}

static bool may_overlap(Mode a, Mode b) { return a == b && (a == Mode::READ || a == Mode::ATOMIC); }

std::optional<Conflict> History::conflict(const Clock &clock, Mode mode, const Ranges &ranges) const {
    for (const auto &track : tracks_) {
        for (auto access = track.rbegin(); access != track.rend() && !clock.covers(access->operation->moment);
             ++access) {
            if (may_overlap(mode, access->mode)) continue;
            if (auto address = first_shared_byte(ranges, access->ranges)) return Conflict{&*access, *address};
        }
    }
    return std::nullopt;
}

void History::add(Access access) {
    auto track = std::find_if(tracks_.begin(), tracks_.end(), [&](const auto &track) {
        return track.front().operation->moment.timeline == access.operation->moment.timeline;
    });
    if (track == tracks_.end()) track = tracks_.emplace(tracks_.end());
    auto is_redundant = [&](const Access &old) {
        return old.mode == access.mode && contains(access.ranges, old.ranges);
    };
    auto recent = track->end() - std::min(track->size(), RECENT_ACCESSES);
    track->erase(std::remove_if(recent, track->end(), is_redundant), track->end());
    if (track->size() == MOST_ACCESSES) track->erase(track->begin(), track->begin() + MOST_ACCESSES / 2);
    track->push_back(std::move(access));
}

std::vector<Access> History::take_finished() {
    std::vector<Access> finished;
    for (auto &track : tracks_) {
        auto is_pending = [](const Access &access) { return !host_clock.covers(access.operation->moment); };
        auto pending = std::find_if(track.begin(), track.end(), is_pending);
        std::move(track.begin(), pending, std::back_inserter(finished));
        track.erase(track.begin(), pending);
    }
    tracks_.erase(std::remove_if(tracks_.begin(), tracks_.end(), [](auto &track) { return track.empty(); }),
                  tracks_.end());
    return finished;
}

Step::Step(Timeline &timeline, std::string title, const Site *site) : timeline(timeline) {
    notice_used_managed_memory();
    Moment previous{timeline.index, issued_clock[timeline.index]}, moment{timeline.index, previous.tick + 1};
    unfinished = std::exchange(timeline.last_footprint, {});
    if (host_clock.covers(previous)) unfinished.clear();
    timeline.clock.join(host_clock);
    timeline.clock.advance_to(moment);
    issued_clock.advance_to(moment);
    operation = std::make_shared<Operation>(Operation{std::move(title), site, timeline.origin, moment});
}

void report_conflict(const Operation &later, Mode mode, const Allocation &allocation, Conflict conflict) {
    static const char *const DOES[] = {"reads", "updates", "writes", "allocates", "frees"};
    static const char *const DOING[] = {"reading", "updating", "writing", "allocating", "freeing"};
    const Operation &earlier = *conflict.earlier->operation;
    std::string what = mode == Mode::FREE ? allocation.title() : allocation.title_of(conflict.address);
    std::string text = capitalised(later.described()) + ", " + DOES[(int)mode] + " " + what + " while " +
                       earlier.described() + ", may still be " + DOING[(int)conflict.earlier->mode] +
                       " it. Nothing orders the two. Use one stream, or record an event after the first and make the "
                       "other stream wait for it.";
    report_finding({"stream",
                    text,
                    earlier.title + later.title,
                    {earlier.site->place(), later.site->place()},
                    allocation.places()});
}

void Step::touch(Allocation &allocation, Mode mode, Ranges ranges) {
    if (ranges.empty()) return;
    if (!allocation.is_watched()) allocation.history.take_finished();
    if (auto conflict = allocation.history.conflict(timeline.clock, mode, ranges))
        report_conflict(*operation, mode, allocation, *conflict);
    allocation.is_untouched &= mode == Mode::READ || mode == Mode::ALLOCATE;
    if (allocation.is_watched()) close_pages(allocation, mode, ranges);
    allocation.history.add({operation, mode, std::move(ranges)});
}

static Mode mode_of(const SimSpan &span) {
    return !span.is_written ? Mode::READ : span.is_atomic ? Mode::ATOMIC : Mode::WRITE;
}

void Step::touch_footprint(std::vector<SimSpan> spans) {
    std::map<std::pair<Mode, Allocation *>, Ranges> touched;
    Allocation *allocation = nullptr;
    for (const SimSpan &span : spans) {
        if (!allocation || span.address < allocation->address || span.address >= allocation->end())
            allocation = live_allocation_at((void *)span.address);
        if (allocation) touched[{mode_of(span), allocation}].push_back({span.address, span.address + span.size});
    }
    for (auto &[key, ranges] : touched) touch(*key.second, key.first, tidied(std::move(ranges)));
    footprint = std::move(spans);
}
