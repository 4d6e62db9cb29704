// The runtime's and the driver's calls on graphs.
#include <algorithm>

#include "copies.h"
#include "graphs.h"
#include "launch.h"

SERVE(RUNTIME, QUERY, cudaGraphCreate, cudaGraph_t *graph, unsigned flags) {
    demand(!flags, "its flags must be 0");
    give(graph, graphs.add(std::make_shared<Graph>()));
}
SERVE_AS(DRIVER, QUERY, cuGraphCreate, cudaGraphCreate)
SERVE(RUNTIME, QUERY, cudaGraphClone, cudaGraph_t *copy, cudaGraph_t graph) {
    give(copy, graphs.add(graphs[graph].clone()));
}
SERVE_AS(DRIVER, QUERY, cuGraphClone, cudaGraphClone)
SERVE(RUNTIME, QUERY, cudaGraphDestroy, cudaGraph_t graph) { graphs.remove(graph); }
SERVE_AS(DRIVER, QUERY, cuGraphDestroy, cudaGraphDestroy)

// As CUDA lists things: with no array it only counts them, and it fills the rest of a longer one with nulls.
static void give_nodes(const std::vector<const Node *> &found, const Node **nodes, size_t *count) {
    demand(count, "the place for its count is null");
    for (size_t i = 0; nodes && i < *count; i++) nodes[i] = i < found.size() ? found[i] : nullptr;
    *count = nodes ? std::min(*count, found.size()) : found.size();
}

template <bool ONLY_ROOTS>
static void serve_nodes(cudaGraph_t graph, const Node **nodes, size_t *count) {
    std::vector<const Node *> found;
    for (const Node &node : graphs[graph].nodes)
        if (!ONLY_ROOTS || node.dependencies.empty()) found.push_back(&node);
    give_nodes(found, nodes, count);
}
SERVE_AS(RUNTIME, QUERY, cudaGraphGetNodes, nodes<false>)
SERVE_AS(DRIVER, QUERY, cuGraphGetNodes, nodes<false>)
SERVE_AS(RUNTIME, QUERY, cudaGraphGetRootNodes, nodes<true>)
SERVE_AS(DRIVER, QUERY, cuGraphGetRootNodes, nodes<true>)

SERVE(RUNTIME, QUERY, cudaGraphNodeGetType, const Node *node, cudaGraphNodeType *type) {
    demand(node, "its node is null");
    give(type, node->task.type);
}
SERVE_AS(DRIVER, QUERY, cuGraphNodeGetType, cudaGraphNodeGetType)

// ---- Building one node by node

static Task node_task(const cudaKernelNodeParams *given) {
    Launch launch(given->func, given->gridDim, given->blockDim, given->sharedMemBytes);
    launch.take_arguments(given->kernelParams, given->extra);
    return launch.task();
}

static Task node_task(const cudaMemcpy3DParms *given) { return copy_task(copy_of(given)); }

static Task node_task(const cudaMemsetParams *given) {
    return fill_task(
        {{(uint64_t)given->dst, given->pitch}, {given->width, given->height, 1}, given->value, given->elementSize});
}

static Task node_task(const cudaHostNodeParams *given) {
    return host_function_task([given = *given] { given.fn(given.userData); });
}

static Task node_task(cudaGraph_t child) {
    auto executable = std::make_shared<Executable>(graphs[child]);
    return task_of_call(cudaGraphNodeTypeGraph, [executable](Step &step) { executable->run(step.timeline); });
}

static Task empty_task() {
    return task_of_call(cudaGraphNodeTypeEmpty, [](Step &) {});
}

static void add_node(Node **node, cudaGraph_t handle, const cudaGraphNode_t *dependencies, size_t count, Task task) {
    Graph &graph = graphs[handle];
    give(node, graph.add(std::move(task), graph.members_among(dependencies, count)));
}

template <class Given>
static Task checked_task(Given given) {
    demand(given, "its parameters are null");
    return node_task(given);
}

template <class Given>
static void serve_add(Node **node, cudaGraph_t graph, const cudaGraphNode_t *dependencies, size_t count, Given given) {
    add_node(node, graph, dependencies, count, checked_task(given));
}

template <class Given>
static void serve_set(Node *node, Given given) {
    Task task = checked_task(given);
    demand(node && node->task.type == task.type, "the node is of another type");
    node->task = std::move(task);
}

template <class Given>
static void serve_set_in(cudaGraphExec_t executable, Node *node, Given given) {
    executables[executable].replace(node, checked_task(given));
}

#define SERVE_NODE(Kind, Given)                                         \
    SERVE_AS(RUNTIME, WORK, cudaGraphAdd##Kind##Node, add<Given>)       \
    SERVE_AS(RUNTIME, WORK, cudaGraph##Kind##NodeSetParams, set<Given>) \
    SERVE_AS(RUNTIME, WORK, cudaGraphExec##Kind##NodeSetParams, set_in<Given>)
SERVE_NODE(Kernel, const cudaKernelNodeParams *)
SERVE_NODE(Memcpy, const cudaMemcpy3DParms *)
SERVE_NODE(Memset, const cudaMemsetParams *)
SERVE_NODE(Host, const cudaHostNodeParams *)
SERVE_AS(RUNTIME, WORK, cudaGraphAddChildGraphNode, add<cudaGraph_t>)

SERVE(RUNTIME, WORK, cudaGraphAddEmptyNode, Node **node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
      size_t count) {
    add_node(node, graph, dependencies, count, empty_task());
}

SERVE(RUNTIME, WORK, cudaGraphAddMemcpyNode1D, Node **node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
      size_t count, void *to, const void *from, size_t size, cudaMemcpyKind kind) {
    add_node(node, graph, dependencies, count, copy_task(flat_copy(to, from, size, kind)));
}

SERVE(RUNTIME, WORK, cudaGraphAddEventRecordNode, Node **node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
      size_t count, cudaEvent_t event) {
    add_node(node, graph, dependencies, count, record_task(event));
}

SERVE(RUNTIME, WORK, cudaGraphAddEventWaitNode, Node **node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
      size_t count, cudaEvent_t event) {
    add_node(node, graph, dependencies, count, wait_task(event));
}

SERVE(RUNTIME, QUERY, cudaGraphAddDependencies_in_12, cudaGraph_t handle, const cudaGraphNode_t *from,
      const cudaGraphNode_t *to, size_t count) {
    std::vector<Node *> earlier = graphs[handle].members_among(from, count),
                        later = graphs[handle].members_among(to, count);
    for (size_t i = 0; i < count; i++) later[i]->dependencies.push_back(earlier[i]);
}

SERVE(RUNTIME, QUERY, cudaGraphAddDependencies, cudaGraph_t graph, const cudaGraphNode_t *from,
      const cudaGraphNode_t *to, const void *edges, size_t count) {
    if (edges) lack("a graph's edges with data of their own");
    serve_cudaGraphAddDependencies_in_12(graph, from, to, count);
}
SERVE_AS(RUNTIME, QUERY, cudaGraphAddDependencies_v2, cudaGraphAddDependencies)

// ---- Launching

SERVE(RUNTIME, WORK, cudaGraphInstantiate, cudaGraphExec_t *executable, cudaGraph_t graph) {
    give(executable, executables.add(std::make_shared<Executable>(graphs[graph])));
}
SERVE_AS(RUNTIME, WORK, cudaGraphInstantiateWithFlags, cudaGraphInstantiate)
SERVE_AS(DRIVER, WORK, cuGraphInstantiate_v2, cudaGraphInstantiate)
SERVE_AS(DRIVER, WORK, cuGraphInstantiateWithFlags, cudaGraphInstantiate)

SERVE_ON_STREAM(RUNTIME, WORK, cudaGraphInstantiateWithParams, cudaGraphExec_t *executable, cudaGraph_t graph,
                cudaGraphInstantiateParams *parameters) {
    demand(parameters, "its parameters are null");
    parameters->errNode_out = nullptr;
    parameters->result_out = cudaGraphInstantiateError;
    serve_cudaGraphInstantiate(executable, graph);
    parameters->result_out = cudaGraphInstantiateSuccess;
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuGraphInstantiateWithParams, cudaGraphInstantiateWithParams)

SERVE_ON_STREAM(RUNTIME, WORK, cudaGraphLaunch, cudaGraphExec_t handle, cudaStream_t stream) {
    auto run = [executable = executables.shared(handle)](Step &step) { executable->run(step.timeline); };
    stream_of(stream).submit(task_of_call(cudaGraphNodeTypeGraph, run));
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuGraphLaunch, cudaGraphLaunch)

// Programs try this first, and instantiate anew if it fails, so a failure is nothing to report.
SERVE(RUNTIME, WORK, cudaGraphExecUpdate, cudaGraphExec_t executable, cudaGraph_t graph,
      cudaGraphExecUpdateResultInfo *result) {
    bool is_updated = executables[executable].update(graphs[graph]);
    give(result,
         (cudaGraphExecUpdateResultInfo{
             is_updated ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged, nullptr, nullptr}));
    if (!is_updated) fail(cudaErrorGraphExecUpdateFailure);
}
SERVE_AS(DRIVER, WORK, cuGraphExecUpdate_v2, cudaGraphExecUpdate)

SERVE(RUNTIME, QUERY, cudaGraphNodeSetEnabled, cudaGraphExec_t executable, Node *node, unsigned is_enabled) {
    executables[executable].enable(node, is_enabled);
}

SERVE(RUNTIME, QUERY, cudaGraphExecDestroy, cudaGraphExec_t executable) { executables.remove(executable); }
SERVE_AS(DRIVER, QUERY, cuGraphExecDestroy, cudaGraphExecDestroy)
SERVE_ON_STREAM_AS(RUNTIME, QUERY, cudaGraphUpload, nothing)
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuGraphUpload, nothing)
SERVE_AS(RUNTIME, QUERY, cudaDeviceGraphMemTrim, nothing)
