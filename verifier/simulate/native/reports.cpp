#include "reports.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include <climits>
#include <set>
#include <tuple>
#include <utility>

#include "server.h"

constexpr size_t MOST_FRAMES = 40; // Thrust, built without optimisation, is some 25 deep

static bool operator<(const Site &a, const Site &b) {
    return std::tie(a.frames, a.located.line, a.located.file) < std::tie(b.frames, b.located.line, b.located.file);
}

static LASTING(known_sites, std::set<Site>);

static _Unwind_Reason_Code add_frame(_Unwind_Context *context, void *site) {
    auto &frames = ((Site *)site)->frames;
    int is_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
    frames.push_back(is_interrupted ? address : address - 1); // a return address lies after its call
    return frames.size() < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

const Site *current_site() {
    if (current_call && current_call->site) return current_call->site;
    Site site;
    site.frames.reserve(MOST_FRAMES);
    _Unwind_Backtrace(add_frame, &site);
    if (current_call && current_call->located_file)
        site.located = {current_call->located_file, current_call->located_line};
    const Site *kept = &*known_sites.insert(std::move(site)).first;
    if (current_call) current_call->site = kept;
    return kept;
}

const Place &Site::place() const {
    if (resolved) return *resolved;
    Dl_info ours, info;
    dladdr((void *)&current_site, &ours);
    std::vector<std::string> fields{"locate"};
    for (uintptr_t frame : frames) {
        link_map *object;
        char path[PATH_MAX];
        if (!dladdr1((void *)frame, &info, (void **)&object, RTLD_DL_LINKMAP) || info.dli_fbase == ours.dli_fbase)
            continue;
        if (!realpath(object->l_name[0] ? object->l_name : "/proc/self/exe", path)) continue;
        fields.insert(fields.end(), {path, hexadecimal(frame - object->l_addr)});
    }
    Reply found = tell({fields.begin(), fields.end()});
    return resolved.emplace(found.empty() ? located : Place{found[0], (uint32_t)std::stoul(found[1])});
}

std::string at(const Site *site) {
    if (!site || !site->place().line) return "";
    const Place &place = site->place();
    return " at " + place.file.substr(place.file.rfind('/') + 1) + ":" + std::to_string(place.line);
}

std::string called_at(const Site *site) { return at(site).empty() ? "" : " (called" + at(site) + ")"; }

std::string capitalised(std::string text) {
    if (text[0] >= 'a' && text[0] <= 'z') text[0] += 'A' - 'a';
    return text;
}

LASTING(circumstance, std::string);
static bool launch_awaits_heed, gave_up;
static uint64_t reports_made, reports_heard;

static std::string in_circumstance(const std::string &text) {
    return circumstance.empty() ? text : text + " " + circumstance;
}

bool take_news() { return std::exchange(reports_heard, reports_made) != reports_made; }
uint64_t report_count() { return reports_made; }

void note_problem() {
    gave_up = true;
    reports_made++;
}

void report_finding(const Finding &finding) {
    reports_made++;
    std::vector<std::string> fields{"finding", finding.kind, in_circumstance(finding.text), finding.subject};
    fields.push_back(std::to_string(finding.places.size()));
    for (const auto *places : {&finding.places, &finding.context})
        for (const Place &place : *places) fields.insert(fields.end(), {place.file, std::to_string(place.line)});
    tell({fields.begin(), fields.end()});
}

void report_problem(Problem kind, const std::string &text) {
    static const char *const NAMES[] = {"lacks", "too_large", "error", "launch", "refused"};
    launch_awaits_heed |= kind == Problem::LAUNCH;
    gave_up |= kind != Problem::REFUSED;
    reports_made++;
    tell({"problem", NAMES[(int)kind], in_circumstance(text)});
}

void report_heeded() {
    std::lock_guard locked(device_lock);
    if (std::exchange(launch_awaits_heed, false)) tell({"heeded"});
}

bool has_given_up() { return gave_up; }
void forget_problems() { gave_up = launch_awaits_heed = false; }

static uint64_t own_counts[COUNTERS];

// Every process of the run adds to one mapped file, which is right even if they crash.
static uint64_t *shared_counts() {
    static uint64_t unshared[COUNTERS];
    if (server_folder()[0] != '/') return unshared;
    int file = open((server_folder() + "/counts").c_str(), O_RDWR | O_CLOEXEC);
    void *mapped = mmap(nullptr, sizeof unshared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapped == MAP_FAILED ? unshared : (uint64_t *)mapped;
}

void count(Counter counter) {
    static uint64_t *shared = shared_counts();
    own_counts[counter]++;
    __atomic_add_fetch(&shared[counter], 1, __ATOMIC_RELAXED);
}

uint64_t counted(Counter counter) { return own_counts[counter]; }
