// Benchmark loops make one call thousands of times, and only its first runs can show anything.
//
// What a kernel or a product does depends on nothing but its recipe and the bytes that it reads. So it is not run again
// where all that it touched is as its last run left it, and that run would leave it so again. Its accesses still take
// their place in the stream's order.
#pragma once
#include <functional>
#include <type_traits>

#include "order.h"

// All that decides what a call does, other than memory. It begins with a value that no other sort of call has.
struct Recipe {
    template <class... Values>
    Recipe &add(const Values &...values) {
        static_assert((std::is_scalar_v<std::remove_all_extents_t<Values>> && ...), "a struct may have padding");
        (bytes.append((const char *)&values, sizeof values), ...);
        return *this;
    }

    std::string bytes;
};

// `work` leaves what it touched in the step's footprint. It gives whether it is worth remembering, and did nothing but
// read and write those bytes.
void run_unless_repeated(Step &step, const Recipe &recipe, const std::function<bool()> &work);
// For when the device itself changes.
void forget_repeats();
