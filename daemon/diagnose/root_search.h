/* Finds the root in the graph below a stall: the deepest thing that is at fault, which need not be the deepest of all.
 * Pure. */
#pragma once

#include "diagnose/graph.h"

typedef struct Route {
    Thing **things; /* from the top down to the root */
    size_t count;
    bool is_final; /* no reading that is to come is likely to change it */
} Route;

/* If nothing is at fault it leads to the deepest thing that stands in, and without one it is empty. The caller frees
 * `things`. */
Route root_search(const Graph *graph);
