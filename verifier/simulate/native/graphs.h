// Graphs of tasks, and their launches. Branches that the graph does not order are checked as two streams would be.
#pragma once
#include <list>
#include <set>

#include "streams.h"

struct Node {
    Task task;
    std::vector<Node *> dependencies;
};

struct Graph {
    Node *add(Task task, std::vector<Node *> dependencies);
    // Fails unless all are this graph's.
    std::vector<Node *> members_among(const cudaGraphNode_t *handles, size_t count) const;
    std::shared_ptr<Graph> clone() const;

    std::list<Node> nodes;
    std::set<const void *> members;
    std::shared_ptr<Keepsakes> keepsakes = std::make_shared<Keepsakes>();
};

std::set<const Node *> with_ancestors(const std::vector<Node *> &nodes);

// A graph as it was when it was instantiated.
class Executable {
   public:
    explicit Executable(const Graph &graph);

    // After all that `timeline` holds, and before all that follows on it.
    void run(Timeline &timeline);
    // Takes the tasks of a graph of the same shape. False if it has another.
    bool update(const Graph &graph);
    void replace(const void *node, Task task);
    void enable(const void *node, bool is_enabled);

   private:
    struct Planned {
        const Node *origin;
        Task task;
        std::vector<size_t> dependencies; // earlier in the plan
        size_t branch = 0;
        bool is_enabled = true;
    };
    static std::vector<Planned> plan_of(const Graph &graph);
    Planned &planned_for(const void *node);

    std::vector<Planned> plan_;
    std::vector<std::unique_ptr<Timeline>> branches_;
    std::shared_ptr<Keepsakes> keepsakes_;
    Clock last_launch_;
};

extern Handles<Graph> &graphs;
extern Handles<Executable> &executables;
