#include "model/settings.h"

#include "base/text.h"

static const char *const engine_names[] = {[ENGINE_AUTO] = "auto", [ENGINE_BPF] = "bpf", [ENGINE_PROC] = "proc"};

const char *engine_kind_name(EngineKind kind) {
    return engine_names[kind];
}

int engine_kind_from_name(const char *name, EngineKind *ret) {
    for (size_t kind = 0; kind < ELEMENTS(engine_names); kind++)
        if (strcasecmp(engine_names[kind], name) == 0) {
            *ret = (EngineKind)kind;
            return 0;
        }
    return -EINVAL;
}
