// Streams and events, and the capture of their work into a graph.
#pragma once
#include <chrono>
#include <functional>

#include "memory.h"

// Work for a stream, which may run at once or with each launch of a graph.
struct Task {
    cudaGraphNodeType type;
    std::string title;
    const Site *site;
    std::function<void(Step &)> run;
};
// With the title and the site of the current call.
Task task_of_call(cudaGraphNodeType type, std::function<void(Step &)> run);
Task host_function_task(std::function<void()> function);
// For a graph, on an event that work outside it uses too.
Task record_task(cudaEvent_t event);
Task wait_task(cudaEvent_t event);

struct Graph;
struct Node;
struct Stream;

struct Capture {
    cudaGraph_t handle;
    std::shared_ptr<Graph> graph;
    cudaStreamCaptureMode mode;
    uint64_t id;
    pthread_t thread;
    std::vector<std::shared_ptr<Stream>> streams; // the first began it
    bool is_spoiled = false, has_ended = false;
};

struct Event {
    unsigned flags = 0;
    bool is_recorded = false;
    Clock clock;
    std::chrono::steady_clock::time_point time;
    std::shared_ptr<Capture> capture; // if it was last recorded in one
    std::vector<Node *> frontier;

    void wait_on_host() const;
};

struct Stream : std::enable_shared_from_this<Stream> {
    Stream(Origin origin, unsigned flags, int priority);
    // A stream for a graph's task to give its own work to.
    explicit Stream(Timeline &borrowed);

    void submit(Task task);
    // Runs `work` in the stream's order, with the legacy default stream's rules.
    void in_order(const std::function<void()> &work);
    // All that comes before its next work.
    Clock horizon() const;
    void record(Event &event);
    void wait(const Event &event);
    void wait_on_host();

    void begin_capture(cudaStreamCaptureMode mode, cudaGraph_t into);
    cudaGraph_t end_capture();

    std::unique_ptr<Timeline> own_timeline;
    Timeline &timeline;
    unsigned flags;
    int priority;
    uint64_t id;
    std::shared_ptr<Capture> capture;
    std::vector<Node *> frontier; // what the next captured task will depend on
};

extern Handles<Stream> &streams;
extern Handles<Event> &events;
// It knows the default streams too.
Stream &stream_of(const void *handle);

extern thread_local cudaStreamCaptureMode thread_capture_mode;
// For calls such as cudaMalloc, which CUDA refuses while a stream is being captured.
void refuse_during_capture();
// Of a graph that is being captured, if any is.
std::shared_ptr<Keepsakes> keepsakes_of_capture();
// Frees it, or leaves that to the end of a graph that may use it.
void release_after_graphs(Allocation &allocation);
