/* A command line, as any user may set it. */
#undef NDEBUG
#include <assert.h>

#include "probe/cmdline.h"
#include "probe/mask.h"

static size_t count_arguments(const Buffer *text) {
    size_t count = 0;
    for (size_t i = 0; i < text->length; i++)
        count += text->data[i] == '\0';
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *patterns[] = {"pin", "*_dsn"};
    AUTO(buffer_done) Buffer raw = {0}, masked = {0};
    buffer_append(&raw, data, size);
    mask_cmdline(buffer_string(&raw), raw.length, &(Strings){patterns, ELEMENTS(patterns)}, &masked);
    assert(count_arguments(&masked) == count_arguments(&raw));
    AUTO(strings_done) Strings arguments = {0};
    cmdline_split(&masked, 512, &arguments);
    return 0;
}
