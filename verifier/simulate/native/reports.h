// Where the host's code was when it made a call, and what is reported to the server.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "calls.h"

struct Place {
    std::string file;
    uint32_t line = 0; // 0 where it is not known
};

// A call stack. Working out its line is slow, so that waits until a report needs it.
struct Site {
    std::vector<uintptr_t> frames;
    Place located; // by a framework
    mutable std::optional<Place> resolved;

    const Place &place() const;
};

// It lasts for good. Outside a call, as in a signal handler, it is worked out anew each time.
const Site *current_site();
// " at app.cu:7", or nothing where the line is not known.
std::string at(const Site *site);
// " (called at app.cu:7)", or nothing.
std::string called_at(const Site *site);
std::string capitalised(std::string text);

struct Finding {
    const char *kind;
    std::string text;
    std::string subject;        // with the kind and the places, it tells one fault from another
    std::vector<Place> places;  // of the fault
    std::vector<Place> context; // such as where the memory was allocated
};
void report_finding(const Finding &finding);

// reports.py says what each means for the verdict.
enum class Problem { LACKS, TOO_LARGE, ERROR, LAUNCH, REFUSED };
void report_problem(Problem kind, const std::string &text);
// The server has recorded one by itself.
void note_problem();
// The program has asked about an error, so what it does about a launch that failed is its own affair.
void report_heeded();
// Whether something has been left undone since `forget_problems`, for which the case will err or be skipped.
bool has_given_up();
void forget_problems();
// Whether anything has been reported since this was last asked.
bool take_news();
// How many findings and problems this process has had.
uint64_t report_count();
// Ends each finding and problem.
extern std::string &circumstance;

enum Counter { LAUNCHES, FRAMEWORK_CALLS, LIBRARY_CALLS, DEVICE_CALLS, COUNTERS };
void count(Counter counter);
// In this process.
uint64_t counted(Counter counter);
