#include "streams.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "graphs.h"

LASTING(streams, Handles<Stream>)("stream");
LASTING(events, Handles<Event>)("event");
thread_local cudaStreamCaptureMode thread_capture_mode = cudaStreamCaptureModeGlobal;

static LASTING(captures, std::vector<std::shared_ptr<Capture>>);
// All that has been issued to streams that the legacy default stream waits for.
static LASTING(blocking_clock, Clock);

static Stream &legacy_stream() {
    static LASTING(stream, Stream)({"the default stream"}, cudaStreamDefault, 0);
    return stream;
}

Stream &stream_of(const void *handle) {
    if (handle == cudaStreamPerThread || (!handle && current_call->signature.traits & PER_THREAD)) {
        static thread_local uintptr_t own;
        if (!own)
            own = streams.add(std::make_shared<Stream>(Origin{"a thread's default stream"}, cudaStreamDefault, 0));
        return streams[(void *)own];
    }
    return !handle || handle == cudaStreamLegacy ? legacy_stream() : streams[handle];
}

Task task_of_call(cudaGraphNodeType type, std::function<void(Step &)> run) {
    return {type, current_call->title(), current_site(), std::move(run)};
}

// The function may tell the host's other threads in ways that cannot be seen, so the host counts as having waited.
Task host_function_task(std::function<void()> function) {
    return task_of_call(cudaGraphNodeTypeHost, [function](Step &step) {
        wait_for(step.timeline.clock);
        function();
    });
}

Task record_task(cudaEvent_t handle) {
    return task_of_call(cudaGraphNodeTypeEventRecord,
                        [event = events.shared(handle)](Step &step) { Stream(step.timeline).record(*event); });
}

Task wait_task(cudaEvent_t handle) {
    return task_of_call(cudaGraphNodeTypeWaitEvent,
                        [event = events.shared(handle)](Step &step) { step.timeline.clock.join(event->clock); });
}

Stream::Stream(Origin origin, unsigned flags, int priority)
    : own_timeline(std::make_unique<Timeline>(origin)),
      timeline(*own_timeline),
      flags(flags),
      priority(priority),
      id(new_handle()) {}

Stream::Stream(Timeline &borrowed) : timeline(borrowed), flags(cudaStreamNonBlocking), priority(0), id(new_handle()) {}

[[noreturn]] static void spoil(Capture &capture, int code, const char *why) {
    capture.is_spoiled = true;
    fail(code, why);
}

void Stream::in_order(const std::function<void()> &work) {
    bool is_legacy = this == &legacy_stream(), is_blocking = !(flags & cudaStreamNonBlocking);
    if (is_legacy) {
        for (const auto &open : captures)
            if (!(open->streams.front()->flags & cudaStreamNonBlocking))
                spoil(*open, cudaErrorStreamCaptureImplicit,
                      "the default stream would wait for one that is being captured");
    }
    if (is_blocking) timeline.clock.join(is_legacy ? blocking_clock : legacy_stream().timeline.clock);
    work();
    if (is_blocking) blocking_clock.join(timeline.clock);
}

Clock Stream::horizon() const {
    Clock clock = timeline.clock;
    clock.join(host_clock);
    if (!(flags & cudaStreamNonBlocking))
        clock.join(this == &legacy_stream() ? blocking_clock : legacy_stream().timeline.clock);
    return clock;
}

void Stream::submit(Task task) {
    refuse_if_forked();
    if (capture && capture->is_spoiled) fail(cudaErrorStreamCaptureInvalidated);
    if (capture) {
        frontier = {capture->graph->add(std::move(task), frontier)};
        return;
    }
    in_order([&] {
        Step step(timeline, std::move(task.title), task.site);
        task.run(step);
    });
}

void Stream::record(Event &event) {
    event.is_recorded = true;
    event.capture = capture;
    event.frontier = frontier;
    event.time = std::chrono::steady_clock::now();
    if (!capture) in_order([&] { event.clock = timeline.clock; });
}

void Stream::wait(const Event &event) {
    if (!event.capture) {
        if (capture && event.is_recorded)
            spoil(*capture, cudaErrorStreamCaptureIsolation,
                  "a captured stream cannot wait for work outside its graph");
        return in_order([&] { timeline.clock.join(event.clock); });
    }
    demand(!event.capture->has_ended, "the event was recorded in a capture that has ended");
    if (this == &legacy_stream())
        spoil(*event.capture, cudaErrorStreamCaptureImplicit, "the default stream cannot join a capture");
    if (capture && capture != event.capture) spoil(*capture, cudaErrorStreamCaptureMerge, "it would join two captures");
    if (!capture) (capture = event.capture)->streams.push_back(shared_from_this());
    for (Node *node : event.frontier)
        if (std::find(frontier.begin(), frontier.end(), node) == frontier.end()) frontier.push_back(node);
}

void Stream::wait_on_host() {
    if (capture) spoil(*capture, cudaErrorStreamCaptureUnsupported, "the stream is being captured");
    in_order([&] { wait_for(timeline.clock); });
}

void Event::wait_on_host() const {
    if (capture && !capture->has_ended) spoil(*capture, cudaErrorCapturedEvent, "the event was recorded in a capture");
    wait_for(clock);
}

void Stream::begin_capture(cudaStreamCaptureMode mode, cudaGraph_t into) {
    if (this == &legacy_stream()) fail(cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
    if (capture) fail(cudaErrorIllegalState, "the stream is being captured already");
    if (!into) into = (cudaGraph_t)graphs.add(std::make_shared<Graph>());
    capture = std::make_shared<Capture>(
        Capture{into, graphs.shared(into), mode, new_handle(), pthread_self(), {shared_from_this()}});
    captures.push_back(capture);
}

cudaGraph_t Stream::end_capture() {
    if (!capture) fail(cudaErrorIllegalState, "the stream is not being captured");
    if (capture->streams.front().get() != this)
        fail(cudaErrorStreamCaptureUnmatched, "another stream began this capture");
    std::shared_ptr<Capture> ended = capture;
    std::set<const Node *> joined = with_ancestors(frontier);
    bool is_joined = true;
    for (const auto &stream : std::exchange(ended->streams, {})) {
        for (const Node *node : std::exchange(stream->frontier, {})) is_joined &= joined.count(node);
        stream->capture = nullptr;
    }
    ended->has_ended = true;
    ended->graph = nullptr; // events may keep the capture for long
    captures.erase(std::find(captures.begin(), captures.end(), ended));
    if (ended->is_spoiled) fail(cudaErrorStreamCaptureInvalidated, "a call during the capture had failed");
    if (!is_joined)
        fail(cudaErrorStreamCaptureUnjoined, "a stream joined the capture, and the first never waited for it");
    return ended->handle;
}

void refuse_during_capture() {
    if (thread_capture_mode == cudaStreamCaptureModeRelaxed) return;
    for (const auto &open : captures) {
        bool is_own = pthread_equal(open->thread, pthread_self());
        bool forbids = is_own ? open->mode != cudaStreamCaptureModeRelaxed
                              : open->mode == cudaStreamCaptureModeGlobal && thread_capture_mode == open->mode;
        if (forbids) spoil(*open, cudaErrorStreamCaptureUnsupported, "a stream is being captured");
    }
}

std::shared_ptr<Keepsakes> keepsakes_of_capture() {
    return captures.empty() ? nullptr : captures.back()->graph->keepsakes;
}

void release_after_graphs(Allocation &allocation) {
    const Site *site = current_site();
    std::shared_ptr<Keepsakes> keepsakes = keepsakes_of_capture();
    if (!keepsakes) keepsakes = allocation.graph.lock();
    if (!keepsakes) return release(allocation, site);
    keepsakes->emplace_back((void *)allocation.address, [site](void *address) {
        if (Allocation *kept = live_allocation_at(address)) release(*kept, site);
    });
}
