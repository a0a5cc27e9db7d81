#include "store/disk/log_queue.h"

#include <utlist.h>

static QueuedEntry *unlink_entry(LogQueue *queue, QueuedEntry *queued) {
    DL_DELETE(queue->head, queued); /* NOLINT(clang-analyzer-core.NullDereference): it is in both lists */
    DL_DELETE2(queue->lanes[queued->lane], queued, lane_prev, lane_next);
    queue->bytes -= sizeof(QueuedEntry) + queued->size;
    return queued;
}

void log_queue_done(LogQueue *queue) {
    log_queue_release(queue, UINT64_MAX);
    free(TAKE_PTR(queue->opener));
}

void log_queue_push(LogQueue *queue, const LogEntry *entry, usec_t now_mono) {
    size_t size = log_entry_packed_size(entry);
    QueuedEntry *queued = xreallocarray(NULL, 1, sizeof(QueuedEntry) + size);
    *queued = (QueuedEntry){
        .ticket = ++queue->last_ticket,
        .time = entry->time,
        .since_mono = now_mono,
        .lane = log_entry_lane(entry),
        .checkpoint = entry->checkpoint,
        .size = size,
    };
    log_entry_pack(entry, queued->packed);
    DL_APPEND(queue->head, queued);
    DL_APPEND2(queue->lanes[queued->lane], queued, lane_prev, lane_next);
    queue->bytes += sizeof(QueuedEntry) + size;
}

void log_queue_thin(LogQueue *queue, size_t max_bytes, Losses *losses) {
    FOREACH(lane, queue->lanes, LOG_LANES)
        while (*lane && queue->bytes > max_bytes) {
            AUTO(free) QueuedEntry *newest = unlink_entry(queue, (*lane)->lane_prev);
            losses_add(losses, LOSS_MEMORY, newest->time);
        }
}

void log_queue_peek(const LogQueue *queue, Buffer *batch, Tickets *tickets) {
    size_t start = batch->length;
    for (const QueuedEntry *queued = queue->head; queued && batch->length - start < LOG_BATCH_BYTES;
         queued = queued->next) {
        buffer_append(batch, queued->packed, queued->size);
        *ARRAY_PUSH(tickets->items, tickets->count) = queued->ticket;
    }
}

void log_queue_release(LogQueue *queue, uint64_t ticket) {
    while (queue->head && queue->head->ticket <= ticket) {
        QueuedEntry *queued = unlink_entry(queue, queue->head);
        free(queued->checkpoint ? TAKE_VALUE(queue->opener, queued) : queued);
    }
}
