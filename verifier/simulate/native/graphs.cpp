#include "graphs.h"

#include <algorithm>
#include <map>

LASTING(graphs, Handles<Graph>)("graph");
LASTING(executables, Handles<Executable>)("instantiated graph");

Node *Graph::add(Task task, std::vector<Node *> dependencies) {
    Node *node = &nodes.emplace_back(Node{std::move(task), std::move(dependencies)});
    members.insert(node);
    return node;
}

std::vector<Node *> Graph::members_among(const cudaGraphNode_t *handles, size_t count) const {
    demand(handles || !count, "its list of nodes is null");
    for (size_t i = 0; i < count; i++) demand(members.count(handles[i]), "a node is not in that graph");
    return {(Node **)handles, (Node **)handles + count};
}

std::shared_ptr<Graph> Graph::clone() const {
    auto copy = std::make_shared<Graph>();
    copy->keepsakes->push_back(keepsakes);
    std::map<const Node *, Node *> twins;
    for (const Node &node : nodes) twins[&node] = copy->add(node.task, node.dependencies);
    for (Node &node : copy->nodes)
        for (Node *&dependency : node.dependencies) dependency = twins[dependency];
    return copy;
}

std::set<const Node *> with_ancestors(const std::vector<Node *> &nodes) {
    std::set<const Node *> found;
    for (std::vector<Node *> pending = nodes; !pending.empty();) {
        const Node *node = pending.back();
        pending.pop_back();
        if (found.insert(node).second)
            pending.insert(pending.end(), node->dependencies.begin(), node->dependencies.end());
    }
    return found;
}

// In the order that the nodes were added, as far as their dependencies allow.
std::vector<Executable::Planned> Executable::plan_of(const Graph &graph) {
    std::vector<Planned> plan;
    std::map<const Node *, size_t> positions;
    while (plan.size() < graph.nodes.size()) {
        size_t before = plan.size();
        for (const Node &node : graph.nodes) {
            auto is_planned = [&](const Node *other) { return positions.count(other); };
            if (is_planned(&node) || !std::all_of(node.dependencies.begin(), node.dependencies.end(), is_planned))
                continue;
            positions[&node] = plan.size();
            Planned &planned = plan.emplace_back(Planned{&node, node.task, {}});
            for (const Node *dependency : node.dependencies) planned.dependencies.push_back(positions[dependency]);
        }
        demand(plan.size() > before, "the graph has a cycle");
    }
    return plan;
}

// A node continues the branch of a dependency that no other has continued, or else starts one.
Executable::Executable(const Graph &graph) : plan_(plan_of(graph)), keepsakes_(graph.keepsakes) {
    std::vector<bool> is_continued(plan_.size());
    for (Planned &node : plan_) {
        auto open = std::find_if(node.dependencies.begin(), node.dependencies.end(),
                                 [&](size_t i) { return !is_continued[i]; });
        if (open != node.dependencies.end()) {
            is_continued[*open] = true;
            node.branch = plan_[*open].branch;
        } else {
            node.branch = branches_.size();
            branches_.push_back(std::make_unique<Timeline>(Origin{"a graph's branch", current_site()}));
        }
    }
}

void Executable::run(Timeline &timeline) {
    timeline.clock.join(last_launch_); // CUDA orders the launches of one graph
    for (auto &branch : branches_) {
        branch->clock.join(timeline.clock);
        branch->last_footprint.clear();
    }
    std::vector<Clock> finished;
    for (const Planned &node : plan_) {
        Timeline &branch = *branches_[node.branch];
        for (size_t dependency : node.dependencies) branch.clock.join(finished[dependency]);
        Step step(branch, node.task.title, node.task.site);
        if (node.is_enabled && !lasting_error) node.task.run(step);
        finished.push_back(branch.clock);
    }
    for (const auto &branch : branches_) timeline.clock.join(branch->clock);
    last_launch_ = timeline.clock;
}

bool Executable::update(const Graph &graph) {
    std::vector<Planned> other = plan_of(graph);
    auto is_alike = [](const Planned &a, const Planned &b) {
        return a.task.type == b.task.type && a.dependencies == b.dependencies;
    };
    if (!std::equal(plan_.begin(), plan_.end(), other.begin(), other.end(), is_alike)) return false;
    for (size_t i = 0; i < plan_.size(); i++) plan_[i].task = std::move(other[i].task);
    keepsakes_ = graph.keepsakes;
    return true;
}

Executable::Planned &Executable::planned_for(const void *node) {
    auto found =
        std::find_if(plan_.begin(), plan_.end(), [&](const Planned &planned) { return planned.origin == node; });
    demand(found != plan_.end(), "the node is not in the graph that was instantiated");
    return *found;
}

void Executable::replace(const void *node, Task task) {
    demand(planned_for(node).task.type == task.type, "the node is of another type");
    planned_for(node).task = std::move(task);
}

void Executable::enable(const void *node, bool is_enabled) { planned_for(node).is_enabled = is_enabled; }
