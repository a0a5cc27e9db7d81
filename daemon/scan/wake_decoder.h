/* From the records of the trace to wake-ups, and on demand to whole tasks. Nothing here blocks. */
#pragma once

#include "host/kernel_symbols.h"
#include "model/wakeup.h"
#include "scan/wake_record.h"

typedef struct WakeDecoder WakeDecoder;

NEVER_NULL WakeDecoder *wake_decoder_new(KernelSymbols *symbols, void (*classify)(Task *task));
void wake_decoder_free(WakeDecoder *decoder);

/* Returns false for a record that is cut. The wake-up lasts until the next call, and no longer than the bytes. */
bool wake_decoder_take(WakeDecoder *decoder, Cursor bytes, Wakeup *ret);
