#include "diagnose/io_share.h"

#include "diagnose/actor_search.h"

#define LEAST_SHARE 0.5
#define LEAST_BUSY_SHARE 0.5 /* of the time, summed over all requests */
/* A disk that is slow under less than this is slow by itself. */
#define LEAST_BYTES_PER_SECOND (512.0 * 1024)

static bool names_one_job(const char *owner) {
    return owner && !streq(owner, "/") && !startswith(owner, "session-");
}

bool io_user_is_job_of(const Dependency *user, const Task *task) {
    /* The trace knows no cgroup of version 1, so only one of the two may have an owner. */
    if (user->pid != task->pid && names_one_job(user->detail) && names_one_job(task_owner(task)))
        return streq(user->detail, task_owner(task));
    return user->pid == task->pid || streq(user->name, task->comm);
}

static double gain(const Measurements *before, const Measurements *after, Measure measure) {
    return MAX(measurements_get(after, measure) - measurements_get(before, measure), 0);
}

/* Of an older process that had no file open there before, it is not known when it did its I/O. */
static double user_gain(const Reading *before, const Dependency *user, usec_t span_us) {
    FOREACH(earlier, before->dependencies, before->dependency_count)
        if (earlier->pid == user->pid)
            return gain(&earlier->values, &user->values, MEASURE_TRANSFERRED_BYTES);
    bool is_new = measurements_get(&user->values, MEASURE_AGE_US) <= (double)span_us;
    return is_new ? measurements_get(&user->values, MEASURE_TRANSFERRED_BYTES) : 0;
}

static bool has_waited(const Dependency *user, const WaitGroups *waiters) {
    FOREACH(group, waiters->items, waiters->count)
        if (io_user_is_job_of(user, group->task))
            return true;
    return false;
}

/* The kernel counts a process's I/O on all disks together. One that has waited for this disk is believed. Any other
 * gets only what those leave unexplained, and nothing if it did far more than the disk did. */
static void credit_users(const Reading *before, Reading *after, const WaitGroups *waiters, const IoShare *share) {
    double unexplained = share->total_bytes;
    FOREACH(user, after->dependencies, after->dependency_count)
        if (has_waited(user, waiters))
            unexplained -= user_gain(before, user, share->span_us);
    FOREACH(user, after->dependencies, after->dependency_count) {
        double bytes = user_gain(before, user, share->span_us);
        if (!has_waited(user, waiters))
            bytes = bytes > 2 * share->total_bytes ? 0 : MIN(bytes, MAX(unexplained, 0));
        measurements_set(&user->values, MEASURE_RECENT_BYTES, bytes);
        if (!names_one_job(user->detail))
            string_replace(&user->detail, NULL);
    }
}

/* What a process writes to the page cache is counted at once, and may reach the disk many readings later. So writes
 * that nobody accounts for go to those who wait for the disk, up to the rate at which each has done I/O in its life. */
static void credit_flushers(Reading *after, const WaitGroups *waiters, const IoShare *share, double written_bytes) {
    double left = share->total_bytes;
    FOREACH(user, after->dependencies, after->dependency_count)
        left -= measurements_get(&user->values, MEASURE_RECENT_BYTES);
    left = MIN(left, written_bytes);
    FOREACH(user, after->dependencies, after->dependency_count) {
        Measurements *values = &user->values;
        double age_us = MAX(measurements_get(values, MEASURE_AGE_US), (double)share->span_us);
        double usual = measurements_get(values, MEASURE_TRANSFERRED_BYTES) * (double)share->span_us / age_us;
        double recent = measurements_get(values, MEASURE_RECENT_BYTES), more = MIN(usual - recent, left);
        if (more <= 0 || !has_waited(user, waiters))
            continue;
        measurements_set(values, MEASURE_RECENT_BYTES, recent + more);
        left -= more;
    }
}

bool io_share_is_calm(const IoShare *share) {
    return share->span_us > 0 && share->total_bytes <= LEAST_BYTES_PER_SECOND * (double)share->span_us / SEC;
}

IoShare io_share_between(const Readings *before, Readings *after, const WaitGroups *waiters) {
    const Reading *old = before->items, *disk = after->items;
    if (before->count != 2 || after->count != 2 || !streq(old->subject, disk->subject))
        return (IoShare){0};
    IoShare share = {
        .total_bytes = gain(&old->values, &disk->values, MEASURE_READ_BYTES) +
                       gain(&old->values, &disk->values, MEASURE_WRITTEN_BYTES),
        .span_us = usec_between(old->time_mono, disk->time_mono),
    };
    double span_us = (double)share.span_us, credited;
    if (span_us == 0 || io_share_is_calm(&share) ||
        gain(&old->values, &disk->values, MEASURE_BUSY_US) <= span_us * LEAST_BUSY_SHARE)
        return share;

    credit_users(&before->items[1], &after->items[1], waiters, &share);
    credit_flushers(&after->items[1], waiters, &share, gain(&old->values, &disk->values, MEASURE_WRITTEN_BYTES));
    const Dependency *top = io_users_find_top(&after->items[1], &share.bytes, &credited);
    /* What is written to the page cache is counted at once, and so may be more than the disk has done. */
    share.bytes *= share.total_bytes / MAX(share.total_bytes, credited);
    share.user = share.bytes > share.total_bytes * LEAST_SHARE ? top : NULL;
    return share;
}
