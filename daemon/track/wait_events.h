/* Decides when a wait is written: at its beginning, when it changes, at widening reminders and at its end. */
#pragma once

#include "diagnose/waits.h"
#include "recorder/record_writer.h"

/* Marks with log.rewrite the waits whose reminder is due, so that the probes that follow bring them up to date. */
void wait_log_plan(Waits *waits, usec_t time_mono);

/* Writes a slice of what is due as of the sample at `time`, and releases the waits that are done with. Returns when it
 * has to be called again at the latest, or USEC_NEVER. `now_mono` is USEC_NEVER when the recorder stops: then it waits
 * for no details, and writes only beginnings and ends. */
usec_t wait_log_write(RecordWriter *writer, Waits *waits, usec_t time, usec_t time_mono, usec_t now_mono);

/* The open waits that have been written. */
TaskList wait_log_open(const Waits *waits);

/* The pause before the next reminder of something that began `age_us` ago: each is as long as all before it. */
usec_t reminder_pause(usec_t age_us, usec_t shortest_us);
