#include "diagnose/slow_sums.h"

void slow_sums_add(SlowSums *sums, const Wakeup *wakeup) {
    const Wait *wait = sums->waits ? waits_find(sums->waits, wakeup->tid) : NULL;
    if (wait && wait->slow && wait->task->measured_us > 0)
        wait->task->measured_us += wakeup->length_us;
    else
        sums->recent[sums->added++ % SLOW_SUMS_RECENT] = (RecentWait){wakeup->tid, wakeup->end_mono, wakeup->length_us};
}

void slow_sums_take_sample(SlowSums *sums, const Sample *sample, const Waits *waits) {
    sums->waits = waits;
    for (const Wait *wait = waits_first(waits); wait; wait = wait->next) {
        Task *sum = wait->task;
        if (!wait->slow || sum->measured_us > 0 || sum->cause == CAUSE_CPU_WAIT)
            continue;
        usec_t since_mono = usec_between(usec_between(sum->since, sample->time), sample->time_mono);
        FOREACH(recent, sums->recent, MIN(sums->added, SLOW_SUMS_RECENT))
            if (recent->tid == sum->tid && recent->end_mono >= since_mono)
                sum->measured_us += TAKE_VALUE(recent->length_us, 0);
    }
}
