/* The entries that neither the log files nor the spool have taken yet, in memory. Pure. */
#pragma once

#include "store/disk/log_entry.h"

typedef struct QueuedEntry {
    struct QueuedEntry *prev, *next, *lane_prev, *lane_next;
    uint64_t ticket; /* counts from 1 */
    usec_t time, since_mono;
    unsigned lane;
    bool checkpoint;
    size_t size;
    char packed[];
} QueuedEntry;

typedef struct LogQueue {
    QueuedEntry *head, *lanes[LOG_LANES];
    QueuedEntry *opener; /* the last checkpoint that was released */
    uint64_t last_ticket;
    size_t bytes;
} LogQueue;

void log_queue_done(LogQueue *queue);
void log_queue_push(LogQueue *queue, const LogEntry *entry, usec_t now_mono);
/* Drops entries by lane until at most `max_bytes` are left, and adds them to `losses`. */
void log_queue_thin(LogQueue *queue, size_t max_bytes, Losses *losses);

/* The tickets of the entries in a batch, in order. */
typedef struct Tickets {
    uint64_t *items;
    size_t count;
} Tickets;

/* Appends the oldest entries to `batch`, and keeps them. */
void log_queue_peek(const LogQueue *queue, Buffer *batch, Tickets *tickets);
/* Removes the entries up to this one. */
void log_queue_release(LogQueue *queue, uint64_t ticket);
