// The runtime's and the driver's calls on streams and events. All work is done by the time that anything asks.
#include <algorithm>
#include <utility>

#include "device.h"
#include "graphs.h"

constexpr int LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5;

SERVE(RUNTIME, WORK, cudaStreamCreateWithPriority, cudaStream_t *stream, unsigned flags, int priority) {
    demand(flags <= cudaStreamNonBlocking, "it has an unknown flag");
    priority = std::clamp(priority, GREATEST_PRIORITY, LEAST_PRIORITY);
    give(stream, streams.add(std::make_shared<Stream>(Origin{"a stream", current_site()}, flags, priority)));
}
SERVE_AS(DRIVER, WORK, cuStreamCreateWithPriority, cudaStreamCreateWithPriority)
SERVE(RUNTIME, WORK, cudaStreamCreateWithFlags, cudaStream_t *stream, unsigned flags) {
    serve_cudaStreamCreateWithPriority(stream, flags, 0);
}
SERVE_AS(DRIVER, WORK, cuStreamCreate, cudaStreamCreateWithFlags)
SERVE(RUNTIME, WORK, cudaStreamCreate, cudaStream_t *stream) {
    serve_cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}
SERVE(RUNTIME, QUERY, cudaStreamDestroy, cudaStream_t stream) { streams.remove(stream); }
SERVE_AS(DRIVER, QUERY, cuStreamDestroy_v2, cudaStreamDestroy)

SERVE(RUNTIME, QUERY, cudaDeviceGetStreamPriorityRange, int *least, int *greatest) {
    give_if_asked(least, LEAST_PRIORITY);
    give_if_asked(greatest, GREATEST_PRIORITY);
}
SERVE_AS(DRIVER, QUERY, cuCtxGetStreamPriorityRange, cudaDeviceGetStreamPriorityRange)

SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamGetPriority, cudaStream_t stream, int *priority) {
    give(priority, stream_of(stream).priority);
}
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamGetPriority, cudaStreamGetPriority)
SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamGetFlags, cudaStream_t stream, unsigned *flags) {
    give(flags, stream_of(stream).flags);
}
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamGetFlags, cudaStreamGetFlags)
SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamGetId, cudaStream_t stream, unsigned long long *id) {
    give(id, stream_of(stream).id);
}
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamGetId, cudaStreamGetId)
SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamGetDevice, cudaStream_t, int *device) { give(device, 0); }
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamGetDevice, cudaStreamGetDevice)

SERVE_ON_STREAM(DRIVER, QUERY, cuStreamGetCtx_v2, cudaStream_t, void **context, void **green_context) {
    give_if_asked(context, current_context());
    give_if_asked(green_context, nullptr);
}
SERVE_ON_STREAM(DRIVER, QUERY, cuStreamGetCtx, cudaStream_t stream, void **context) {
    serve_cuStreamGetCtx_v2(stream, context, nullptr);
}

SERVE_ON_STREAM_AS(RUNTIME, QUERY, cudaStreamSetAttribute, nothing)
SERVE_ON_STREAM_AS(RUNTIME, QUERY, cudaStreamCopyAttributes, nothing)
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamSetAttribute, nothing)

SERVE_ON_STREAM(RUNTIME, WORK, cudaStreamSynchronize, cudaStream_t stream) { stream_of(stream).wait_on_host(); }
SERVE_ON_STREAM_AS(RUNTIME, WORK, cudaStreamQuery, cudaStreamSynchronize)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuStreamSynchronize, cudaStreamSynchronize)
SERVE_ON_STREAM_AS(DRIVER, WORK, cuStreamQuery, cudaStreamSynchronize)

SERVE_ON_STREAM(RUNTIME, WORK, cudaLaunchHostFunc, cudaStream_t stream, cudaHostFn_t function, void *data) {
    demand(function, "its function is null");
    stream_of(stream).submit(host_function_task([=] { function(data); }));
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuLaunchHostFunc, cudaLaunchHostFunc)

SERVE_ON_STREAM(RUNTIME, WORK, cudaStreamAddCallback, cudaStream_t stream, cudaStreamCallback_t function, void *data,
                unsigned flags) {
    demand(function && !flags, "it needs a function, and flags of 0");
    stream_of(stream).submit(host_function_task([=] { function(stream, cudaSuccess, data); }));
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuStreamAddCallback, cudaStreamAddCallback)

// ---- Events

SERVE(RUNTIME, QUERY, cudaEventCreateWithFlags, cudaEvent_t *event, unsigned flags) {
    demand(flags <= (cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess), "it has an unknown flag");
    demand(!(flags & cudaEventInterprocess) || flags & cudaEventDisableTiming,
           "an event between processes cannot be timed");
    give(event, events.add(std::make_shared<Event>()));
    events[*event].flags = flags;
}
SERVE_AS(DRIVER, QUERY, cuEventCreate, cudaEventCreateWithFlags)
SERVE(RUNTIME, QUERY, cudaEventCreate, cudaEvent_t *event) { serve_cudaEventCreateWithFlags(event, cudaEventDefault); }
SERVE(RUNTIME, QUERY, cudaEventDestroy, cudaEvent_t event) { events.remove(event); }
SERVE_AS(DRIVER, QUERY, cuEventDestroy_v2, cudaEventDestroy)

SERVE_ON_STREAM(RUNTIME, WORK, cudaEventRecordWithFlags, cudaEvent_t event, cudaStream_t handle, unsigned flags) {
    Stream &stream = stream_of(handle);
    stream.capture && flags & cudaEventRecordExternal ? stream.submit(record_task(event))
                                                      : stream.record(events[event]);
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuEventRecordWithFlags, cudaEventRecordWithFlags)
SERVE_ON_STREAM(RUNTIME, WORK, cudaEventRecord, cudaEvent_t event, cudaStream_t stream) {
    serve_cudaEventRecordWithFlags(event, stream, 0);
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuEventRecord, cudaEventRecord)

SERVE_ON_STREAM(RUNTIME, WORK, cudaStreamWaitEvent, cudaStream_t handle, cudaEvent_t event, unsigned flags) {
    Stream &stream = stream_of(handle);
    stream.capture && flags & cudaEventWaitExternal ? stream.submit(wait_task(event)) : stream.wait(events[event]);
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuStreamWaitEvent, cudaStreamWaitEvent)

SERVE(RUNTIME, WORK, cudaEventSynchronize, cudaEvent_t event) { events[event].wait_on_host(); }
SERVE_AS(RUNTIME, WORK, cudaEventQuery, cudaEventSynchronize)
SERVE_AS(DRIVER, WORK, cuEventSynchronize, cudaEventSynchronize)
SERVE_AS(DRIVER, WORK, cuEventQuery, cudaEventSynchronize)

// The simulator's own time, which says nothing of a GPU's.
SERVE(RUNTIME, WORK, cudaEventElapsedTime, float *milliseconds, cudaEvent_t first, cudaEvent_t second) {
    const Event &start = events[first], &end = events[second];
    if (!start.is_recorded || !end.is_recorded) fail(cudaErrorInvalidResourceHandle, "an event has not been recorded");
    if ((start.flags | end.flags) & cudaEventDisableTiming)
        fail(cudaErrorInvalidResourceHandle, "an event has its timing disabled");
    start.wait_on_host();
    end.wait_on_host();
    give(milliseconds, (std::chrono::duration<float, std::milli>(end.time - start.time).count()));
}
SERVE_AS(RUNTIME, WORK, cudaEventElapsedTime_v2, cudaEventElapsedTime)
SERVE_AS(DRIVER, WORK, cuEventElapsedTime, cudaEventElapsedTime)
SERVE_AS(DRIVER, WORK, cuEventElapsedTime_v2, cudaEventElapsedTime)

// ---- Capture

SERVE_ON_STREAM(RUNTIME, WORK, cudaStreamBeginCapture, cudaStream_t stream, cudaStreamCaptureMode mode) {
    stream_of(stream).begin_capture(mode, nullptr);
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuStreamBeginCapture_v2, cudaStreamBeginCapture)

SERVE_ON_STREAM(RUNTIME, WORK, cudaStreamBeginCaptureToGraph, cudaStream_t handle, cudaGraph_t graph,
                const cudaGraphNode_t *dependencies, const void *, size_t count, cudaStreamCaptureMode mode) {
    Stream &stream = stream_of(handle);
    std::vector<Node *> frontier = graphs[graph].members_among(dependencies, count);
    stream.begin_capture(mode, graph);
    stream.frontier = frontier;
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuStreamBeginCaptureToGraph, cudaStreamBeginCaptureToGraph)

SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamEndCapture, cudaStream_t stream, cudaGraph_t *graph) {
    give_if_asked(graph, nullptr);
    give_if_asked(graph, stream_of(stream).end_capture());
}
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamEndCapture, cudaStreamEndCapture)

SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamGetCaptureInfo, cudaStream_t handle, cudaStreamCaptureStatus *status,
                unsigned long long *id, cudaGraph_t *graph, Node ***dependencies, const void **edges, size_t *count) {
    Stream &stream = stream_of(handle);
    if (!stream.capture) return give(status, cudaStreamCaptureStatusNone);
    give(status, stream.capture->is_spoiled ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive);
    give_if_asked(id, stream.capture->id);
    give_if_asked(graph, stream.capture->handle);
    give_if_asked(dependencies, stream.frontier.data());
    give_if_asked(edges, nullptr);
    give_if_asked(count, stream.frontier.size());
}
SERVE_ON_STREAM_AS(RUNTIME, QUERY, cudaStreamGetCaptureInfo_v3, cudaStreamGetCaptureInfo)
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamGetCaptureInfo_v3, cudaStreamGetCaptureInfo)

SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamGetCaptureInfo_v2, cudaStream_t stream, cudaStreamCaptureStatus *status,
                unsigned long long *id, cudaGraph_t *graph, Node ***dependencies, size_t *count) {
    serve_cudaStreamGetCaptureInfo(stream, status, id, graph, dependencies, nullptr, count);
}
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamGetCaptureInfo_v2, cudaStreamGetCaptureInfo_v2)

SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamGetCaptureInfo_in_12, cudaStream_t stream, cudaStreamCaptureStatus *status,
                unsigned long long *id) {
    serve_cudaStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamIsCapturing, cudaStream_t stream, cudaStreamCaptureStatus *status) {
    serve_cudaStreamGetCaptureInfo_in_12(stream, status, nullptr);
}
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamIsCapturing, cudaStreamIsCapturing)

SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamUpdateCaptureDependencies_in_12, cudaStream_t handle,
                cudaGraphNode_t *dependencies, size_t count, unsigned flags) {
    Stream &stream = stream_of(handle);
    if (!stream.capture) fail(cudaErrorIllegalState, "the stream is not being captured");
    std::vector<Node *> given = stream.capture->graph->members_among(dependencies, count);
    if (flags & cudaStreamSetCaptureDependencies) stream.frontier.clear();
    stream.frontier.insert(stream.frontier.end(), given.begin(), given.end());
}

SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamUpdateCaptureDependencies, cudaStream_t stream, cudaGraphNode_t *dependencies,
                const void *, size_t count, unsigned flags) {
    serve_cudaStreamUpdateCaptureDependencies_in_12(stream, dependencies, count, flags);
}
SERVE_ON_STREAM_AS(RUNTIME, QUERY, cudaStreamUpdateCaptureDependencies_v2, cudaStreamUpdateCaptureDependencies)

SERVE(RUNTIME, QUERY, cudaThreadExchangeStreamCaptureMode, cudaStreamCaptureMode *mode) {
    demand(mode, "its mode is null");
    std::swap(*mode, thread_capture_mode);
}
SERVE_AS(DRIVER, QUERY, cuThreadExchangeStreamCaptureMode, cudaThreadExchangeStreamCaptureMode)
