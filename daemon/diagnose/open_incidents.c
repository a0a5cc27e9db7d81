#include "diagnose/open_incidents.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <uthash.h>
#include <utlist.h>

#include "diagnose/resolve_tasks.h"
#include "diagnose/summary.h"

#define MAX_CASES 256    /* of each kind; the waits beyond are still in the log */
#define MAX_MEMBERS 1000 /* kept for one incident */
#define MAX_ODD_ONES 200 /* more, for tasks whose stack no member has */

/* Tells which tasks, and which stacks, an incident has. */
typedef struct Member {
    uint64_t key; /* a tid, or a stack's hash */
    size_t position;
    UT_hash_handle hh;
} Member;

struct Cases {
    char *host;
    uint64_t seed;
    Case *list;
    KnownIncident *inherited;
    size_t inherited_count;
    bool recent;
    usec_t first_mono;
};

/* One update's view. `waits` and `tasks` run in parallel. */
typedef struct Round {
    const Settings *settings;
    usec_t time, time_mono, now_mono;
    Wait **waits;
    size_t count;
    TaskList tasks;
} Round;

Cases *cases_new(const char *host, uint64_t seed) {
    Cases *cases = NEW(Cases);
    cases->host = xstrdup(host);
    cases->seed = hash_string(seed, host);
    return cases;
}

Case *cases_first(const Cases *cases) {
    return cases->list;
}

void cases_release(Cases *cases, Case *c) {
    Member *member = c->members;
    HASH_CLEAR(hh, c->members);
    for (Member *following; member; member = following) {
        following = member->hh.next;
        free(member);
    }
    DL_DELETE(cases->list, c);
    incident_unref(c->incident);
    free(c);
}

void cases_free(Cases *cases) {
    while (cases->list)
        cases_release(cases, cases->list);
    free(cases->inherited);
    free(cases->host);
    free(cases);
}

void cases_inherit(Cases *cases, const KnownIncident *known, size_t count, bool recent) {
    FOREACH(incident, known, count)
        *ARRAY_PUSH(cases->inherited, cases->inherited_count) = *incident;
    cases->recent = recent;
}

KnownIncident case_describe(const Case *c) {
    const Incident *incident = c->incident;
    KnownIncident known = {
        .key = c->key,
        .kind = incident->kind,
        .cause = incident->cause,
        .start = incident->start,
        .peak_time = incident->peak_time,
        .peak_tasks = incident->peak_tasks,
        .blocked_tasks = incident->blocked_tasks,
        .first_tid = incident->first_tid,
        .in_kernel_log = c->in_kernel_log,
    };
    string_copy(known.id, sizeof(known.id), incident->id);
    string_copy(known.summary, sizeof(known.summary), incident->summary);
    return known;
}

void cases_shift_clock(Cases *cases, int64_t step_us) {
    Case *c;
    DL_FOREACH(cases->list, c) {
        c->incident->start += step_us;
        c->incident->peak_time += step_us;
        c->last_blocked += step_us;
        c->revised = true;
    }
}

static bool matches(const Patterns *patterns, const char *text) {
    if (text)
        FOREACH(pattern, patterns->items, patterns->count)
            if (fnmatch(*pattern, text, 0) == 0)
                return true;
    return false;
}

/* Whether the wait may open an incident, or keep one open. */
static bool counts(const Round *round, const Wait *wait, const Group *group) {
    const IgnoreSettings *ignore = &round->settings->ignore;
    const Task *task = wait->task;
    return wait->role == ROLE_BLOCKED && !cause_in(task->cause, ignore->causes) &&
           !cause_in(group->root->cause, ignore->causes) && !matches(&ignore->names, task->comm) &&
           !matches(&ignore->units, task->unit);
}

static Case *find_open(const Cases *cases, uint64_t key, const char *id) {
    Case *c;
    DL_FOREACH(cases->list, c)
        if (!c->closed && (id ? streq(c->incident->id, id) : c->key == key))
            return c;
    return NULL;
}

/* The case with the group's root cause, or else the one that its tasks were in: details come late, and chains change.
 * A slow task wanders between filesystems, but a stuck one that turns out to wait for another is another stall. */
static Case *case_for(const Cases *cases, const Round *round, const Group *group) {
    Case *c = find_open(cases, group->key, NULL);
    FOREACH(index, group->members, group->member_count) {
        const Wait *wait = round->waits[*index];
        if (!c && wait->role == ROLE_BLOCKED && *wait->incident_id)
            c = find_open(cases, 0, wait->incident_id);
        if (c && c->key != group->key && !wait->slow &&
            resources_differ(&c->incident->resource, &group->root->resource))
            c = NULL;
    }
    return c;
}

/* A slow task keeps an incident open between its waits, but opens one only while it is in one. */
static IncidentKind kind_of(const Round *round, const Group *group, bool is_open) {
    IncidentKind kind = INCIDENT_TRANSIENT;
    FOREACH(index, group->members, group->member_count) {
        const Wait *wait = round->waits[*index];
        bool stuck = wait_is_stuck(wait, round->settings->after_us);
        if ((!stuck && !(wait->slow && (is_open || wait->present))) || !counts(round, wait, group))
            continue;
        if (stuck)
            return INCIDENT_STUCK;
        kind = INCIDENT_SLOW;
    }
    return kind;
}

static bool is_pending(const Round *round, const Wait *wait) {
    return wait->stack_is_coming || wait->log.ready_mono > round->now_mono;
}

static bool lacks_details(const Round *round, const Group *group) {
    FOREACH(index, group->members, group->member_count) {
        const Wait *wait = round->waits[*index];
        if (is_pending(round, wait) && (wait->task == group->root || wait->task == group->culprit ||
                                        wait_is_stuck(wait, round->settings->after_us)))
            return true;
    }
    return false;
}

/* In a crowd details take long. A group that may turn out to be part of an open case can afford to wait for them. */
static bool may_be_known(const Cases *cases, const Round *round, const Group *group) {
    bool alike = false;
    for (const Case *c = cases->list; c; c = c->next)
        alike = alike || (!c->closed && c->incident->cause == group->root->cause);
    FOREACH(index, group->members, group->member_count)
        if (round->waits[*index]->task == group->root)
            return alike && round->waits[*index]->log.ready_mono != 0;
    return false;
}

static KnownIncident *find_inherited(const Cases *cases, const Round *round, const Group *group, IncidentKind kind) {
    FOREACH(known, cases->inherited, cases->inherited_count) {
        if (!*known->id)
            continue;
        if (cases->recent && known->key == group->key && known->kind == kind &&
            (kind == INCIDENT_SLOW || group->longest_us >= round->time_mono - cases->first_mono))
            return known;
        FOREACH(index, group->members, group->member_count)
            if (streq(round->waits[*index]->incident_id, known->id))
                return known;
    }
    return NULL;
}

static Case *add_case(Cases *cases, uint64_t key) {
    Case *c = NEW(Case);
    c->key = key;
    c->incident = incident_new();
    c->incident->host = xstrdup(cases->host);
    DL_APPEND(cases->list, c);
    return c;
}

static void resume(Case *c, KnownIncident *known) {
    Incident *incident = c->incident;
    string_copy(incident->id, sizeof(incident->id), known->id);
    incident->start = known->start;
    incident->peak_time = known->peak_time;
    incident->peak_tasks = known->peak_tasks;
    incident->first_tid = known->first_tid;
    c->resumed = true;
    c->in_kernel_log = known->in_kernel_log;
    *known->id = '\0';
}

/* An inherited incident that no task has taken up was over by this run's first sample. */
static void close_unclaimed(Cases *cases, const Round *round) {
    /* A slow task has to be watched for a whole span again. */
    usec_t watched_us = round->time_mono - cases->first_mono;
    if (cases->inherited_count == 0 || watched_us < 2 * round->settings->after_us + 3 * round->settings->period_us)
        return;
    FOREACH(wait, round->waits, round->count)
        if ((*wait)->seen_mono == cases->first_mono && is_pending(round, *wait))
            return;

    FOREACH(known, cases->inherited, cases->inherited_count) {
        if (!*known->id)
            continue;
        Case *c = add_case(cases, known->key);
        resume(c, known);
        c->closed = true;
        c->incident->kind = known->kind;
        c->incident->cause = known->cause;
        c->incident->last_seen = round->time;
        c->incident->end = MAX(round->time - watched_us, known->start);
        c->incident->summary = xasprintf("%s It ended earlier than shown, while no recorder ran.", known->summary);
    }
    cases->inherited_count = 0;
}

static Case *open_case(Cases *cases, const Round *round, const Group *group, IncidentKind kind) {
    unsigned alike = 0;
    Case *c;
    DL_FOREACH(cases->list, c)
        alike += c->incident->kind == kind;
    if (alike >= MAX_CASES)
        return NULL;

    c = add_case(cases, group->key);
    Incident *incident = c->incident;
    incident->kind = kind;
    incident->start = round->time;
    incident_take_root(incident, group, &round->tasks);
    cases->seed = hash_u64(hash_u64(cases->seed, group->key), round->time);
    snprintf(incident->id, sizeof(incident->id), "%010" PRIx64, cases->seed >> 24);

    KnownIncident *known = find_inherited(cases, round, group, kind);
    if (known)
        resume(c, known);
    return c;
}

static Member *find_member(const Case *c, uint64_t key) {
    Member *member;
    HASH_FIND(hh, c->members, &key, sizeof(key), member);
    return member;
}

static void add_member(Case *c, uint64_t key, size_t position) {
    Member *member = NEW(Member);
    *member = (Member){.key = key, .position = position};
    HASH_ADD(hh, c->members, key, sizeof(key), member);
}

/* Keeps one entry for each task: that of its longest wait. */
static void enrol(Case *c, Wait *wait) {
    Incident *incident = c->incident;
    Task *task = wait->task;
    bool newcomer = !streq(wait->incident_id, incident->id);
    string_copy(wait->incident_id, sizeof(wait->incident_id), incident->id);

    const Member *member = find_member(c, task->tid);
    if (member) {
        Task **kept = &incident->tasks.items[member->position];
        if (*kept != task && (task->waited_us > (*kept)->waited_us || task == incident->culprit)) {
            task_unref(*kept);
            *kept = task_ref(task);
            c->unchanged_tasks = MIN(c->unchanged_tasks, member->position);
        }
        return;
    }

    /* No tid has the top bit. */
    uint64_t stack_key = stack_hash(task->kernel_stack) | UINT64_C(1) << 63;
    bool odd = !find_member(c, stack_key);
    if (incident->tasks.count >= MAX_MEMBERS + (odd || task == incident->culprit ? MAX_ODD_ONES : 0)) {
        incident->tasks_omitted += newcomer;
        return;
    }
    if (odd)
        add_member(c, stack_key, 0);
    add_member(c, task->tid, incident->tasks.count);
    task_list_add(&incident->tasks, task);
}

/* The verdict only ever gets better: as a stall clears, the last tasks to go say the least about it. */
static void revise(Case *c, const Round *round, const Group *group, IncidentKind kind) {
    Incident *incident = c->incident;
    bool worse = kind == INCIDENT_STUCK && incident->kind == INCIDENT_SLOW;
    bool deeper = !lacks_details(round, group) && root_is_deeper(group->root, incident->cause, &incident->resource) &&
                  group->root->waited_us >= round->settings->after_us / 2;
    if (worse || deeper) {
        incident->kind = worse ? kind : incident->kind;
        incident_take_root(incident, group, &round->tasks);
        c->key = group->key;
        c->revised = true;
    }

    /* A culprit gives way to one that holds up a longer wait: the first to block is the one that matters. */
    const Task *culprit = incident->culprit;
    if (group->culprit && group->culprit != culprit && !incident->deadlock &&
        (!culprit || deeper || group->deadlock ||
         (kind == INCIDENT_STUCK && culprit->blocked_by.tid && group->root->waited_us >= round->settings->after_us))) {
        c->revised = c->revised || !culprit || culprit->tid != group->culprit->tid;
        task_unref(incident->culprit);
        incident->culprit = task_ref(group->culprit);
    }
    if (group->deadlock && !incident->deadlock)
        incident->deadlock = c->revised = true;
}

/* Those who are not blocked belong to the incident only if one of its tasks waits for them. */
static void enrol_holders(Case *c, const Round *round, const Group *group, pid_t *wanted, size_t count) {
    qsort(wanted, count, sizeof(pid_t), compare_pids);
    FOREACH(index, group->members, group->member_count) {
        Wait *wait = round->waits[*index];
        if (wait->role != ROLE_BLOCKED && !is_pending(round, wait) &&
            bsearch(&wait->task->tid, wanted, count, sizeof(pid_t), compare_pids))
            enrol(c, wait);
    }
}

static void feed(Cases *cases, Case *c, const Round *round, const Group *group, IncidentKind kind) {
    Incident *incident = c->incident;
    revise(c, round, group, kind);
    c->alive = c->alive || kind == incident->kind;
    if (kind == INCIDENT_STUCK)
        c->stuck_mono = round->time_mono;

    AUTO(free) pid_t *holders = xcalloc(group->member_count, sizeof(pid_t));
    size_t holder_count = 0;
    FOREACH(index, group->members, group->member_count) {
        Wait *wait = round->waits[*index];
        bool counted = counts(round, wait, group), known = streq(wait->incident_id, incident->id);
        if (wait->role != ROLE_BLOCKED || (!counted && wait->task != group->root && wait->task != group->culprit))
            continue;
        /* Until its resource is known, it may only seem to belong here. */
        if (!known && !wait->slow && is_pending(round, wait))
            continue;
        Case *former = *wait->incident_id && !known ? find_open(cases, 0, wait->incident_id) : NULL;
        if (former)
            former->successor = c;
        enrol(c, wait);
        holders[holder_count++] = wait->task->blocked_by.tid;

        /* The task that opened it may be killed while later victims wait on. A wait that began afterwards is none. */
        c->alive = c->alive || (counted && known && !wait->slow && incident->kind == INCIDENT_STUCK &&
                                wait->seen_mono <= c->stuck_mono);
        c->blocked += wait->present;
        c->last_blocked = MAX(c->last_blocked, wait->last_seen);
        bool may_lead = !wait->slow || incident->kind == INCIDENT_SLOW;
        if (may_lead && (!incident->first_tid || (wait->task->since < incident->start && !c->resumed))) {
            incident->start = MIN(incident->start, wait->task->since);
            incident->first_tid = wait->task->tid;
        }
    }
    enrol_holders(c, round, group, holders, holder_count);
}

static void conclude(Case *c, const Round *round) {
    Incident *incident = c->incident;
    incident->last_seen = round->time;
    incident->blocked_tasks = c->alive ? c->blocked : 0;
    if (incident->blocked_tasks > incident->peak_tasks) {
        incident->peak_tasks = incident->blocked_tasks;
        incident->peak_time = round->time;
    }
    if (c->revised || !incident->summary)
        incident_summarize(incident);
    if (c->alive)
        return;

    c->closed = true;
    /* It takes a while to be sure that a slow task has finished. */
    incident->end =
        incident->kind == INCIDENT_SLOW ? MIN(round->time, c->last_blocked + round->settings->period_us) : round->time;
    if (c->successor) {
        AUTO(free) char *summary = incident->summary;
        incident->summary = xasprintf("%s Its tasks wait on in incident %s.", summary, c->successor->incident->id);
    }
}

void cases_update(Cases *cases, const Waits *waits, const Settings *settings, usec_t time, usec_t time_mono,
                  usec_t now_mono) {
    Round round = {.settings = settings, .time = time, .time_mono = time_mono, .now_mono = now_mono};
    round.waits = xcalloc(1, sizeof(Wait *));
    if (!cases->first_mono)
        cases->first_mono = time_mono;
    for (Wait *wait = waits_first(waits); wait; wait = wait->next)
        if (!wait->ended) {
            *ARRAY_PUSH(round.waits, round.count) = wait;
            task_list_add(&round.tasks, wait->task);
        }
    holders_infer(&round.tasks);
    AUTO(groups_done) Groups groups = chains_group(&round.tasks, false);

    Case *c;
    DL_FOREACH(cases->list, c) {
        c->blocked = 0;
        c->alive = false;
        c->successor = NULL;
    }
    FOREACH(group, groups.items, groups.count) {
        c = case_for(cases, &round, group);
        IncidentKind kind = kind_of(&round, group, c);
        if (!c && kind != INCIDENT_TRANSIENT && !lacks_details(&round, group) && !may_be_known(cases, &round, group))
            c = open_case(cases, &round, group, kind);
        if (c)
            feed(cases, c, &round, group, kind);
    }
    DL_FOREACH(cases->list, c)
        if (!c->closed)
            conclude(c, &round);
    close_unclaimed(cases, &round);

    free(round.waits);
    task_list_done(&round.tasks);
}
