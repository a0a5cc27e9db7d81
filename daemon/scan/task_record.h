/* From the BPF iterator's records to readings. Pure. */
#pragma once

#include "scan/collector.h"
#include "scan/task_scan.h"

/* Takes one record off `cursor`. Returns false at its end, or if the record is cut. */
bool task_record_take(Cursor *cursor, struct task_record *ret);
/* All but the stack and the holder. */
ScannedThread task_record_convert(const struct task_record *record);
