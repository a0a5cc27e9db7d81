#include "report/reported_incidents.h"

#include <uthash.h>
#include <utlist.h>

#include "store/format/encode.h"

#define MAX_TASKS 16384
#define MAX_READINGS 16 /* of evidence: the first ones, and the last */
#define MAX_ACTIVE 1024
#define CHAIN_GROUPS 12
/* The last of an incident's waits may be written after the incident itself has closed. */
#define LINGER_US (5 * SEC)

static const size_t budgets[DETAIL_COUNT] = {12 << 20, 8 << 20, 10 << 20};

/* A story is on one list: the active ones, which records of the current run may still add to, or its detail's shelf. */
typedef struct Entry {
    Story story;
    uint64_t key;
    usec_t heard; /* the time of its latest record */
    size_t size;
    bool active, tracked, selected;
    struct Entry *prev, *next;
    UT_hash_handle hh;
} Entry;

struct Stories {
    const Selection *selection;
    Entry *by_key, *active, *shelves[DETAIL_COUNT];
    size_t active_count, sizes[DETAIL_COUNT];
    uint64_t omitted;
};

Stories *stories_new(const Selection *selection) {
    Stories *stories = NEW(Stories);
    stories->selection = selection;
    return stories;
}

static void forget(Stories *stories, Entry *entry) {
    HASH_DEL(stories->by_key, entry); /* NOLINT(clang-analyzer-core.NullDereference): it is in the table */
    task_groups_done(&entry->story.chain);
    incident_unref(entry->story.incident);
    free(entry);
}

void stories_free(Stories *stories) {
    while (stories->by_key)
        forget(stories, stories->by_key);
    free(stories);
}

static size_t text_size(const char *text) {
    return text ? strlen(text) + 24 : 0;
}

static size_t stack_share(const Stack *stack) {
    return stack ? (sizeof(Stack) + cmdline_size(&stack->frames)) / stack->refs : 0;
}

static size_t resource_size(const Resource *resource) {
    return text_size(resource->path) + text_size(resource->mount) + text_size(resource->fstype) +
           text_size(resource->source) + text_size(resource->device);
}

size_t task_size(const Task *task) {
    size_t size = sizeof(Task) + cmdline_size(&task->cmdline) + resource_size(&task->resource) +
                  stack_share(task->kernel_stack) + stack_share(task->evidence);
    const char *const texts[] = {task->comm, task->user,      task->tty,    task->cgroup,
                                 task->unit, task->container, task->syscall};
    FOREACH(text, texts, ELEMENTS(texts))
        size += text_size(*text);
    FOREACH(reason, task->missing, FIELD_COUNT)
        size += text_size(*reason);
    if (task->user_stack)
        size += task->user_stack->count * 384 / task->user_stack->refs;
    return size;
}

static size_t story_size(const Story *story) {
    const Incident *incident = story->incident;
    size_t size = sizeof(Entry) + sizeof(Incident) + text_size(incident->summary) + text_size(incident->host) +
                  resource_size(&incident->resource) + story->chain.count * 128 + 64;
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        size += task_size(*task) + 32;
    FOREACH(facts, incident->evidence, incident->evidence_count)
        size += cmdline_size(&facts->names) + cmdline_size(&facts->texts);
    return size;
}

/* Where the task with this id is, or would be. */
static size_t position_of(const TaskList *tasks, pid_t tid) {
    size_t low = 0, high = tasks->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tasks->items[middle]->tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static Task *find_task(const TaskList *tasks, pid_t tid) {
    size_t at = position_of(tasks, tid);
    return at < tasks->count && tasks->items[at]->tid == tid ? tasks->items[at] : NULL;
}

/* Two snapshots of one wait. */
static void complete_task(Task *kept, const Task *news) {
    if (kept->since)
        kept->waited_us = MAX(kept->waited_us, news->waited_us);
    kept->summed = kept->summed || news->summed;
    if (!news->state)
        return;
    for (Field field = 0; field < FIELD_COUNT; field++)
        if (kept->missing[field] && !news->missing[field])
            task_copy_field(kept, news, field);
        else if (kept->missing[field])
            string_replace(&kept->missing[field], news->missing[field]);
    if (news->blocked_by && (!kept->blocked_by || news->blocked_by_certainty > kept->blocked_by_certainty))
        task_copy_field(kept, news, FIELD_BLOCKED_BY);
    /* One perf sample can land where the kernel cannot unwind. */
    if (kept->cause == CAUSE_KERNEL_SPIN && kept->kernel_stack && news->kernel_stack &&
        news->kernel_stack->frames.count > kept->kernel_stack->frames.count)
        task_copy_field(kept, news, FIELD_KERNEL_STACK);
    if (kept->cause == CAUSE_UNKNOWN && news->cause != CAUSE_UNKNOWN) {
        task_copy_field(kept, news, FIELD_KERNEL_STACK);
        kept->cause = news->cause;
        kept->killable = news->killable;
        stack_unref(kept->evidence);
        kept->evidence = stack_ref(news->evidence);
    }
}

static void insert_task(TaskList *tasks, Task *task) {
    size_t at = position_of(tasks, task->tid);
    task_list_add(tasks, task);
    memmove(&tasks->items[at + 1], &tasks->items[at], (tasks->count - 1 - at) * sizeof(Task *));
    tasks->items[at] = task;
}

/* Of a task's several waits the longest stays, or the culprit's. A wait keeps the stack that it had during the stall:
 * the one at the recovery shows only the way out. */
static void merge_task(TaskList *tasks, Task *task, bool is_culprit, bool during) {
    Task *kept = find_task(tasks, task->tid);
    if (!kept) {
        if (tasks->count < MAX_TASKS || is_culprit)
            insert_task(tasks, task);
        return;
    }
    bool same_wait = kept->wait_id == task->wait_id;
    if (same_wait && !(during && task->waited_us >= kept->waited_us)) {
        complete_task(kept, task);
    } else if (same_wait || is_culprit || task->waited_us >= kept->waited_us) {
        if (same_wait)
            complete_task(task, kept);
        tasks->items[position_of(tasks, task->tid)] = task_ref(task);
        task_unref(kept);
    }
}

static void merge_evidence(Incident *incident, Facts *facts) {
    size_t at = 0;
    while (at < incident->evidence_count && incident->evidence[at].time < facts->time)
        at++;
    if (at < incident->evidence_count && incident->evidence[at].time == facts->time)
        return;
    (void)ARRAY_PUSH(incident->evidence, incident->evidence_count);
    Facts *readings = incident->evidence;
    memmove(&readings[at + 1], &readings[at], (incident->evidence_count - 1 - at) * sizeof(Facts));
    readings[at] = TAKE_VALUE(*facts, (Facts){0});
    if (incident->evidence_count > MAX_READINGS) {
        facts_done(&readings[MAX_READINGS - 1]);
        readings[MAX_READINGS - 1] = readings[--incident->evidence_count];
    }
}

static void take_verdict(Incident *incident, const Incident *snapshot) {
    incident->start = snapshot->start;
    incident->end = snapshot->end;
    incident->kind = snapshot->kind;
    incident->cause = snapshot->cause;
    incident->deadlock = snapshot->deadlock;
    incident->blocked_tasks = snapshot->blocked_tasks;
    incident->first_tid = snapshot->first_tid ? snapshot->first_tid : incident->first_tid;
    if (!resource_is_empty(&snapshot->resource))
        resource_assign(&incident->resource, &snapshot->resource);
    if (snapshot->summary)
        string_replace(&incident->summary, snapshot->summary);
}

static void merge_parts(Incident *incident, Incident *snapshot, bool latest) {
    const Task *culprit = snapshot->culprit && (latest || !incident->culprit) ? snapshot->culprit : incident->culprit;
    pid_t culprit_tid = culprit ? culprit->tid : -1;
    FOREACH(task, snapshot->tasks.items, snapshot->tasks.count)
        merge_task(&incident->tasks, *task, false, !snapshot->end);
    if (snapshot->culprit)
        merge_task(&incident->tasks, snapshot->culprit, culprit == snapshot->culprit, !snapshot->end);
    task_unref(incident->culprit);
    incident->culprit = task_ref(find_task(&incident->tasks, culprit_tid));
    FOREACH(facts, snapshot->evidence, snapshot->evidence_count)
        merge_evidence(incident, facts);
}

/* The groups keep their counts. */
static void thin(Story *story) {
    Incident *incident = story->incident;
    bool head = ++story->detail == DETAIL_HEAD;
    size_t groups = head ? 0 : MIN(story->chain.count, CHAIN_GROUPS);
    task_list_done(&incident->tasks);
    for (size_t i = 0; i < story->chain.count; i++) {
        TaskGroup *group = &story->chain.items[i];
        AUTO(task_list_done) TaskList all = TAKE_VALUE(group->tasks, (TaskList){0});
        if (i >= groups) {
            incident->tasks_omitted += group->count;
            continue;
        }
        task_list_add(&group->tasks, all.items[0]);
        insert_task(&incident->tasks, all.items[0]);
    }
    story->chain.count = groups;
    while (incident->evidence_count > !head)
        facts_done(&incident->evidence[--incident->evidence_count]);
    if (head) {
        task_groups_done(&story->chain);
        task_unref(TAKE_PTR(incident->culprit));
        free(TAKE_PTR(incident->evidence));
    }
}

static void unlist(Stories *stories, Entry *entry) {
    Entry **list = entry->active ? &stories->active : &stories->shelves[entry->story.detail];
    DL_DELETE(*list, entry);
    stories->active_count -= entry->active;
    stories->sizes[entry->story.detail] -= entry->size;
    entry->active = false;
    entry->size = 0;
}

static void shelve(Stories *stories, Entry *entry) {
    entry->size = story_size(&entry->story);
    stories->sizes[entry->story.detail] += entry->size;
    DL_APPEND(stories->shelves[entry->story.detail], entry);
}

static void keep_budgets(Stories *stories) {
    for (Detail detail = 0; detail < DETAIL_COUNT; detail++)
        while (stories->sizes[detail] > budgets[detail] && stories->shelves[detail] && stories->shelves[detail]->next) {
            Entry *oldest = stories->shelves[detail];
            unlist(stories, oldest);
            if (detail == DETAIL_HEAD) {
                stories->omitted += oldest->selected;
                forget(stories, oldest);
            } else {
                thin(&oldest->story);
                shelve(stories, oldest);
            }
        }
}

/* Puts a story that is on no list away. One that is not selected is kept only while a later run may add to it. */
static void settle(Stories *stories, Entry *entry) {
    Incident *incident = entry->story.incident;
    entry->selected = entry->selected || selection_has_incident(stories->selection, incident);
    if (!entry->selected && incident->end) {
        forget(stories, entry);
        return;
    }
    if (entry->story.detail == DETAIL_FULL) {
        unsigned listed = 0;
        FOREACH(task, incident->tasks.items, incident->tasks.count)
            listed += (*task)->since != 0;
        incident->tasks_omitted = incident->peak_tasks - MIN(listed, incident->peak_tasks);
        task_groups_done(&entry->story.chain);
        entry->story.chain = groups_by_chain(&incident->tasks, incident->culprit);
    }
    shelve(stories, entry);
    keep_budgets(stories);
}

static void deactivate(Stories *stories, Entry *entry, Outcome outcome) {
    unlist(stories, entry);
    entry->story.outcome = entry->story.incident->end ? OUTCOME_RECOVERED : entry->tracked ? outcome : OUTCOME_UNKNOWN;
    settle(stories, entry);
}

static Entry *take_entry(Stories *stories, const Incident *snapshot) {
    uint64_t key = hash_string(hash_string(HASH_SEED, snapshot->host), snapshot->id);
    Entry *entry;
    HASH_FIND(hh, stories->by_key, &key, sizeof(key), entry);
    if (entry)
        return entry;
    entry = NEW(Entry);
    entry->key = key;
    Incident *incident = entry->story.incident = incident_new();
    string_copy(incident->id, sizeof(incident->id), snapshot->id);
    incident->host = xstrdup(snapshot->host);
    HASH_ADD(hh, stories->by_key, key, sizeof(key), entry);
    shelve(stories, entry);
    return entry;
}

void stories_add(Stories *stories, Incident *snapshot, usec_t time) {
    if (stories->selection->incident && !startswith(snapshot->id, stories->selection->incident))
        return;
    if (stories->active_count >= MAX_ACTIVE)
        deactivate(stories, stories->active, OUTCOME_UNKNOWN);

    Entry *entry = take_entry(stories, snapshot);
    Incident *incident = entry->story.incident;
    /* Within a run the order of the records counts, since the clock may have been stepped. */
    bool active = entry->active || time > entry->heard || (snapshot->end && !incident->end);
    bool latest = active && !(entry->active && incident->end && !snapshot->end);
    unlist(stories, entry);
    if (latest) {
        take_verdict(incident, snapshot);
        incident->start = incident->start ? incident->start : time;
        entry->heard = time;
        incident->last_seen = incident->end ? incident->end : time;
        entry->tracked = true;
    }
    if (snapshot->peak_tasks >= incident->peak_tasks) {
        incident->peak_tasks = snapshot->peak_tasks;
        incident->peak_time = snapshot->peak_time;
    }
    if (entry->story.detail == DETAIL_FULL)
        merge_parts(incident, snapshot, latest);

    if (!active) {
        settle(stories, entry);
        return;
    }
    entry->active = true;
    stories->active_count++;
    DL_APPEND(stories->active, entry);
}

void stories_update_wait(Stories *stories, const Task *task) {
    Entry *entry;
    DL_FOREACH(stories->active, entry) {
        Task *kept = find_task(&entry->story.incident->tasks, task->tid);
        if (kept && kept->wait_id == task->wait_id && task->wait_id != 0)
            complete_task(kept, task);
    }
}

void stories_advance(Stories *stories, usec_t time) {
    Entry *entry, *following;
    DL_FOREACH_SAFE(stories->active, entry, following) {
        Incident *incident = entry->story.incident;
        if (!incident->end && entry->tracked)
            incident->last_seen = entry->heard = time;
        else if (incident->end && time > entry->heard + LINGER_US)
            deactivate(stories, entry, OUTCOME_RECOVERED);
    }
}

void stories_lose_track(Stories *stories) {
    Entry *entry;
    DL_FOREACH(stories->active, entry)
        entry->tracked = false;
}

void stories_end_run(Stories *stories, Outcome outcome) {
    while (stories->active)
        deactivate(stories, stories->active, outcome);
}

bool stories_open_since(const Stories *stories, usec_t time) {
    const Entry *entry;
    DL_FOREACH(stories->active, entry)
        if (!entry->story.incident->end && entry->story.incident->start <= time)
            return true;
    return false;
}

static int by_onset(const void *a, const void *b) {
    const Incident *x = (*(Story *const *)a)->incident, *y = (*(Story *const *)b)->incident;
    return x->start != y->start ? (x->start > y->start) - (x->start < y->start) : strcmp(x->id, y->id);
}

Story **stories_finish(Stories *stories, size_t *ret_count, uint64_t *ret_omitted) {
    Story **selected = xcalloc(HASH_COUNT(stories->by_key), sizeof(Story *));
    size_t count = 0;
    for (Entry *entry = stories->by_key; entry; entry = entry->hh.next)
        if (entry->selected)
            selected[count++] = &entry->story;
    qsort(selected, count, sizeof(Story *), by_onset);
    *ret_count = count;
    *ret_omitted = stories->omitted;
    return selected;
}
