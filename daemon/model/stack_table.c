#include "model/stack_table.h"

#include <uthash.h>

#define MAX_STACKS 1024

typedef struct StackEntry {
    uint64_t key;
    Stack *stack;
    UT_hash_handle hh;
} StackEntry;

Stack *stack_table_find(const StackTable *table, uint64_t key) {
    StackEntry *entry;
    HASH_FIND(hh, table->entries, &key, sizeof(key), entry);
    return entry ? stack_ref(entry->stack) : NULL;
}

void stack_table_add(StackTable *table, uint64_t key, Stack *stack) {
    if (HASH_COUNT(table->entries) >= MAX_STACKS)
        stack_table_clear(table);
    StackEntry *entry = NEW(StackEntry);
    *entry = (StackEntry){.key = key, .stack = stack_ref(stack)};
    HASH_ADD(hh, table->entries, key, sizeof(key), entry);
}

void stack_table_clear(StackTable *table) {
    StackEntry *entry = table->entries;
    HASH_CLEAR(hh, table->entries);
    while (entry) {
        StackEntry *next = entry->hh.next;
        stack_unref(entry->stack);
        free(entry);
        entry = next;
    }
}
