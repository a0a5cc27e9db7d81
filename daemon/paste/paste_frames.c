/* Reads frames, as each architecture and tool prints them. */
#include "paste/paste_readers.h"

static const char *skip_source_position(const char *text) {
    const char *word = text + strspn(text, " "), *end = word + strcspn(word, " ");
    const char *colon = memchr(word, ':', end - word);
    return colon && colon - word > 2 && colon[-2] == '.' && isdigit((unsigned char)colon[1]) ? end : text;
}

/* Appends " [jbd2]" for " [jbd2 ae888ef9...]". Returns its end, or `text` if no module stands there. */
static const char *read_module(const char *text, PasteFinding *found) {
    const char *name = text + strspn(text, " ");
    if (*name++ != '[' || startswith(name, "inline]") || startswith(name, "snip]") || *name == '.')
        return text;
    const char *end = skip_symbol(name), *close = *end == ' ' ? end + 1 + strspn(end + 1, HEX) : end;
    if (*close != ']' || end == name || strspn(name, HEX ".") >= MIN((size_t)(end - name), 8))
        return text;
    size_t used = strlen(found->text);
    snprintf(found->text + used, sizeof(found->text) - used, " [%.*s]", (int)(end - name), name);
    return close + 1;
}

/* Takes the symbol from `start` to `end`, and what may follow it from `rest` on. */
static const char *finish_frame(const Spot *spot, const char *start, const char *end, const char *rest,
                                PasteFinding *found) {
    if (start == end || isdigit((unsigned char)*start) || end - start > 180)
        return NULL;
    copy_span(found->text, sizeof(found->text), start, end);
    const char *before = back_over(spot->floor, start, " ");
    rest = read_module(skip_source_position(rest), found);
    if ((before > spot->floor && before[-1] == '?') || startswith(rest, " (unreliable)"))
        found->style = FRAME_UNRELIABLE;
    else if (startswith(rest, ") from ") || startswith(rest, " from "))
        found->style = FRAME_CALLEE;
    return rest;
}

/* ? rpc_init_task+0x150/0x150 [sunrpc] */
const char *read_frame(const Spot *spot, PasteFinding *found) {
    const char *start = symbol_before(spot->floor, spot->anchor), *end = spot->after + strspn(spot->after, HEX);
    const char *size = startswith(end, "/0x"), *before = back_over(spot->floor, start, " ");
    if (size)
        end = size + strspn(size, HEX);
    else if (before == spot->floor || before[-1] != ']') /* more likely a frame of a user program */
        return NULL;
    return start < spot->anchor ? finish_frame(spot, start, end, end, found) : NULL;
}

/* Text in the shape of a frame that is none. It is skipped, or taken as the program counter. */
const char *read_location(const Spot *spot, PasteFinding *found) {
    const char *offset = strstr(spot->ahead, "+0x"), *inlined = strstr(spot->ahead, " [inline]");
    const char *first = inlined && (!offset || inlined < offset) ? inlined : offset;
    if (!first || first - spot->ahead > 160 || memmem(spot->ahead, first - spot->ahead, "Call ", 5))
        return NULL;
    Spot frame = {.floor = spot->after, .anchor = spot->after + (first - spot->ahead)};
    frame.after = frame.anchor + strlen("+0x");
    const char *end = first == offset ? read_frame(&frame, found) : frame.anchor + strlen(" [inline]");
    found->style = FRAME_PC;
    return end;
}

/* arm32 without offsets: [<8079ef70>] (__schedule) from [<8079f5d8>] (schedule+0x50/0xa8) */
const char *read_callee(const Spot *spot, PasteFinding *found) {
    const char *caller = spot->ahead;
    if (startswith(caller, "[<"))
        caller += strspn(caller, "[<>] " HEX);
    if (!startswith(skip_symbol(caller + (*caller == '(')), "+0x"))
        return NULL;
    const char *end = back_over(spot->floor, spot->anchor, ")"), *module = end;
    if (end > spot->floor && end[-1] == ']')
        module = end = back_over(spot->floor, symbol_before(spot->floor, end - 1), "[ ");
    if (!finish_frame(spot, symbol_before(spot->floor, end), end, module, found))
        return NULL;
    found->style = FRAME_CALLEE;
    return spot->after;
}

/* #10 [ffff0000c22db870] sd_check_events at ffff0000011f12d8 [sd_mod] */
const char *read_crash_frame(const Spot *spot, PasteFinding *found) {
    const char *start = symbol_before(spot->floor, spot->anchor), *before = back_over(spot->floor, start, " ");
    size_t address = strspn(spot->after, HEX);
    if (address < 6 || before == spot->floor || before[-1] != ']')
        return NULL;
    return finish_frame(spot, start, spot->anchor, spot->after + address, found);
}

/* context_switch kernel/sched/core.c:5382 [inline], or: schedule (kernel/sched/core.c:6788) nfs */
const char *read_decoded_frame(const Spot *spot, PasteFinding *found) {
    const char *path = spot->anchor;
    while (path > spot->floor && path[-1] != ' ' && spot->anchor - path < REACH)
        path--;
    const char *end = back_over(spot->floor, path, " "), *start = symbol_before(spot->floor, end);
    const char *rest = spot->after + strspn(spot->after, DIGITS);
    bool marked = startswith(rest, " [inline]") || (*path == '(' && memchr(path, '/', spot->anchor - path));
    if (!marked || rest == spot->after || end == path)
        return NULL;
    return finish_frame(spot, start, end, rest, found);
}

/* Old kernels end /proc/PID/stack with [<ffffffffffffffff>] 0xffffffffffffffff */
const char *read_end_of_stack(const Spot *spot, PasteFinding *found) {
    (void)found;
    return strspn(spot->ahead, "f") == strspn(spot->ahead, HEX) ? spot->after : NULL;
}

/* nfs_wait_on_request [nfs], perhaps after an address or a question mark */
bool read_bare_frame(const char *text, PasteFinding *found) {
    const char *start = text;
    if (startswith(start, "[<") || startswith(start, "[]"))
        start += strcspn(start, " ");
    bool addressed = start > text;
    start += strspn(start, "? ");
    const char *end = skip_symbol(start), *rest = finish_frame(&(Spot){.floor = text}, start, end, end, found);
    found->kind = FOUND_FRAME;
    if (found->style == FRAME_SURE && !addressed)
        found->style = FRAME_BARE;
    return rest && !*rest && end[-1] != '.';
}
