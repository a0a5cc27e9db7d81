/* Lets equal kernel stacks share one object. `StackTable t = {0}` is empty and ready. */
#pragma once

#include "model/stack.h"

typedef struct StackTable {
    struct StackEntry *entries;
} StackTable;

/* `key` is a hash of whatever the stack was made from. Returns a new reference, or NULL. */
Stack *stack_table_find(const StackTable *table, uint64_t key);
/* Takes a reference of its own. A full table first forgets all it has. */
void stack_table_add(StackTable *table, uint64_t key, Stack *stack);
void stack_table_clear(StackTable *table);
