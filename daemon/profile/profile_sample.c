#include "profile/profile_sample.h"

#define NO_KERNEL_STACK "[no kernel stack]"

/* s/\<event#=146\>/event=db file sequential read/g */
static bool parse_rule(const char *line, EventName *ret) {
    const char *digits = startswith(line + strspn(line, " \t"), "s/\\<event#=");
    char *end = NULL;
    long number = digits ? strtol(digits, &end, 10) : 0;
    const char *c = end != digits && number == (int32_t)number ? startswith(end, "\\>/") : NULL;
    if (!c)
        return false;

    AUTO(buffer_done) Buffer text = {0};
    for (; *c && *c != '/'; c++)
        if (*c == '&')
            buffer_printf(&text, "event#=%ld", number);
        else
            buffer_putc(&text, *c == '\\' && c[1] ? *++c : *c);
    if (*c != '/')
        return false;
    *ret = (EventName){(int32_t)number, buffer_take(&text)};
    return true;
}

EventNames event_names_parse(const char *text) {
    EventNames names = {0};
    AUTO(free) char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        EventName name;
        if (parse_rule(line, &name))
            *ARRAY_PUSH(names.items, names.count) = name;
    }
    return names;
}

void event_names_done(EventNames *names) {
    FOREACH(name, names->items, names->count)
        free(name->text);
    free(names->items);
    *names = (EventNames){0};
}

char *oracle_state_line(const EventNames *names, int32_t event) {
    if (event == 0)
        return xasprintf("On CPU (Oracle state)");
    FOREACH(name, names->items, names->count)
        if (name->number == event)
            return xasprintf("%s (Oracle state)", name->text);
    return xasprintf("event#=%d (Oracle state)", event);
}

/* Stands in the place of the outermost frame. */
static const char *user_stack_remark(const ProfileSample *sample) {
    const UserStack *stack = sample->task->user_stack;
    if (!stack)
        return "[no user stack]";
    return stack->cut ? "[cut short]" : NULL;
}

/* A line of digits would end the sample. */
static void put_line(Buffer *out, const char *text) {
    bool digits = text[strspn(text, " 0123456789")] == '\0';
    buffer_puts(out, digits ? "[" : "");
    text_escape(out, text);
    buffer_puts(out, digits ? "]\n" : "\n");
}

static void put_user_frames(const ProfileSample *sample, Buffer *out) {
    const UserStack *stack = sample->task->user_stack;
    AUTO(buffer_done) Buffer label = {0};
    for (size_t i = 0; stack && i < stack->count; i++) {
        buffer_truncate(&label, 0);
        user_frame_label(&stack->frames[i], &label);
        put_line(out, buffer_string(&label));
    }
    const char *remark = user_stack_remark(sample);
    if (remark)
        put_line(out, remark);
}

void present_profile_sample(const ProfileSample *sample, Buffer *out) {
    const Stack *stack = sample->task->kernel_stack;
    if (sample->kernel && !stack)
        put_line(out, NO_KERNEL_STACK);
    else if (sample->kernel)
        FOREACH(frame, stack->frames.items, stack->frames.count)
            put_line(out, *frame);
    if (sample->user)
        put_user_frames(sample, out);
    buffer_printf(out, "State:\t%s\n", task_state_text(sample->task->state));
    if (sample->oracle)
        put_line(out, sample->oracle);
    buffer_puts(out, "1\n\n");
}

void fold_profile_sample(const ProfileSample *sample, FoldedPath *path) {
    if (sample->oracle)
        folded_path_add(path, sample->oracle);
    AUTO(free) char *state = xasprintf("State: %s", task_state_text(sample->task->state));
    folded_path_add(path, state);

    if (sample->user && user_stack_remark(sample))
        folded_path_add(path, user_stack_remark(sample));
    if (sample->user)
        folded_path_add_user(path, sample->task->user_stack, false);
    if (sample->kernel && !sample->task->kernel_stack)
        folded_path_add(path, NO_KERNEL_STACK);
    else if (sample->kernel)
        folded_path_add_kernel(path, sample->task->kernel_stack, false);
}
