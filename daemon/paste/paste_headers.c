/* Reads the lines that name a task. */
#include "paste/paste_readers.h"

#define COMM_LENGTH 15

/* "kworker/u8:0:5", ending at `end`. */
static bool read_name(const char *start, const char *end, TaskName *ret) {
    const char *number = back_over(start, end, DIGITS);
    if (number == end || number == start || number[-1] != ':')
        return false;
    ret->tid = pid_at(number);
    copy_span(ret->comm, sizeof(ret->comm), start, number - 1);
    return ret->tid > 0;
}

/* The end of the name in "runc:[1:CHILD]:812 <writer>": the first number after a colon that ends a word. */
static const char *find_name_end(const char *text) {
    for (const char *c = text; (c = strchr(c, ':')) && c - text < 64;) {
        size_t digits = strspn(++c, DIGITS);
        const char *end = c + digits + (c[digits] == '.');
        if (digits > 0 && (!*end || *end == ' ' || *end == '"'))
            return c + digits;
    }
    return NULL;
}

/* INFO: task nfsd:6386 blocked for more than 120 seconds.
 * INFO: task cat:28631 <reader> blocked on an rw-semaphore likely owned by task cat:28630 <writer> */
const char *read_hung_task(const Spot *spot, PasteFinding *found) {
    const char *end = find_name_end(spot->ahead);
    if (!end || !read_name(spot->ahead, end, &found->task))
        return NULL;
    const char *verb = end + strspn(end, " ");
    if (*verb == '<' || startswith(verb, "is ") || startswith(verb, "blocked on ")) {
        found->kind = FOUND_OWNER;
        const char *owner = strstr(verb, " by task "), *next = strstr(verb, "INFO: ");
        if (owner && (!next || owner < next)) {
            owner += strlen(" by task ");
            const char *owner_end = find_name_end(owner);
            if (owner_end && read_name(owner, owner_end, &found->owner))
                end = owner_end;
        }
    } else {
        const char *span = strstr(verb, "more than ");
        if (span && span - verb < 40)
            found->number = pid_at(span + strlen("more than "));
    }
    return spot->after + (end - spot->ahead);
}

/* watchdog: BUG: soft lockup - CPU#3 stuck for 22s! [kworker/3:1:812] */
const char *read_lockup(const Spot *spot, PasteFinding *found) {
    const char *span = strstr(spot->ahead, " stuck for "), *name = span ? strchr(span, '[') : NULL;
    for (const char *end = name; end && (end = strchr(end + 1, ']'));)
        if (read_name(name + 1, end, &found->task)) {
            found->number = pid_at(span + strlen(" stuck for "));
            return spot->after + (end - spot->ahead);
        }
    return NULL;
}

/* task:txg_sync        state:D stack:0     pid:1363  tgid:1363  ppid:2      flags:0x00004004 */
const char *read_task_line(const Spot *spot, PasteFinding *found) {
    const char *state = strstr(spot->ahead, " state:");
    if (!state || state - spot->ahead > 64 || !isalpha((unsigned char)state[strlen(" state:")]))
        return NULL;
    copy_span(found->task.comm, sizeof(found->task.comm), spot->ahead, back_over(spot->ahead, state, " "));
    found->state = state[strlen(" state:")];

    const char *end = state + strlen(" state:"), *field;
    if ((field = strstr(end, "pid:")) && field - end < 48)
        found->task.tid = pid_at(end = field + strlen("pid:"));
    if ((field = strstr(end, " tgid:")) && field - end < 16)
        found->pid = pid_at(end = field + strlen(" tgid:"));
    if ((field = strstr(end, " ppid:")) && field - end < 16)
        found->ppid = pid_at(end = field + strlen(" ppid:"));
    return spot->after + (end - spot->ahead);
}

/* The name before the state has no mark where it begins. It is at most 15 characters, after an unknown prefix. */
static void read_padded_name(const char *floor, const char *end, TaskName *ret) {
    end = back_over(floor, end, " ");
    const char *start = end - MIN(end - floor, COMM_LENGTH);
    if (start > floor && start[-1] != ' ' && memchr(start, ' ', end - start))
        start = strchr(start, ' ');
    const char *bracket = memmem(start, end - start, "] ", 2);
    if (bracket)
        start = bracket + 1;
    size_t counter = strspn(start, DIGITS);
    if (counter >= 5 && start[counter] == ' ' && start + counter < end)
        start += counter;
    start += strspn(start, " ");
    copy_span(ret->comm, sizeof(ret->comm), MIN(start, end), end);
}

/* Before 5.9, read backwards from the flags:
 * jbd2/dewba1-8   D ffff88107fd94440     0 22455      2 0x00000000
 * systemd-tmpfile D11968  5135      1 0x00040000 */
const char *read_old_task_line(const Spot *spot, PasteFinding *found) {
    if (strspn(spot->ahead, HEX) != 8)
        return NULL;
    const char *columns[6], *at = spot->anchor;
    size_t count = 0;
    while (count < ELEMENTS(columns)) {
        const char *end = back_over(spot->floor, at, " "), *start = back_over(spot->floor, end, HEX);
        if (start == end)
            break;
        if (end - start < 8) /* else the address column */
            columns[count++] = start;
        at = start;
    }
    at = back_over(spot->floor, at, " ");
    if (at - spot->floor >= 12 && startswith(at - 12, "running task"))
        at = back_over(spot->floor, at - 12, " ");
    if (count < 3 || at == spot->floor || !strchr("RSDTtZXPI", at[-1]) || (at - 1 > spot->floor && at[-2] != ' '))
        return NULL;
    found->state = at[-1];
    found->task.tid = pid_at(columns[count - 2]);
    found->ppid = pid_at(columns[count - 3]);
    read_padded_name(spot->floor, at - 1, &found->task);
    return spot->after + 8;
}

/* PID: 49735  TASK: ffff803e5d040f80  CPU: 31  COMMAND: "lvm" */
const char *read_crash_header(const Spot *spot, PasteFinding *found) {
    int length = 0;
    sscanf(spot->ahead, "%*9[ 0-9]TASK: %*s CPU: %*s COMMAND: \"%63[^\"]\"%n", found->task.comm, &length);
    found->task.tid = pid_at(spot->ahead);
    return length > 0 ? spot->after + length : NULL;
}

/* Lustre's watchdog, and with the taint the head of an old warning: Pid: 4021, comm: mdt00_003 4.18.0 #1 SMP */
const char *read_watchdog_header(const Spot *spot, PasteFinding *found) {
    if (sscanf(spot->ahead, "%*9[0-9], comm: %63s", found->task.comm) != 1)
        return NULL;
    found->task.tid = pid_at(spot->ahead);
    if (strstr(spot->ahead, "ainted"))
        found->kind = FOUND_FOREIGN;
    return spot->after;
}

/* /proc/30862/stack, /proc/30862/task/30863/stack */
const char *read_proc_path(const Spot *spot, PasteFinding *found) {
    const char *end = spot->ahead + strspn(spot->ahead, DIGITS), *thread = startswith(end, "/task/");
    found->task.tid = pid_at(thread ? thread : spot->ahead);
    if (thread) {
        found->pid = pid_at(spot->ahead);
        end = thread + strspn(thread, DIGITS);
    }
    if (!found->task.tid || (!startswith(end, "/stack") && *end && !strchr(": ", *end)))
        return NULL;
    return spot->after + (end - spot->ahead);
}

/* Steps over `count` columns. */
static const char *skip_columns(const char *text, unsigned count) {
    while (count-- > 0) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

static bool is_number_column(const char *text) {
    size_t digits = strspn(text, DIGITS);
    return digits > 0 && (text[digits] == ' ' || !text[digits]);
}

static bool is_time_column(const char *text) {
    size_t length = strspn(text, DIGITS ":-");
    return text[length] == ' ' && memchr(text, ':', length);
}

/* "1-02:03:04", "00:01:12" or "0:07" */
static uint64_t read_cpu_seconds(const char *text) {
    uint64_t days = 0, seconds = 0;
    for (char *end; isdigit((unsigned char)*text); text = end + (*end == ':' || *end == '-')) {
        uint64_t value = strtoull(text, &end, 10) % 1000000;
        if (*end == '-')
            days = value;
        else
            seconds = (seconds * 60 + value) % UINT32_MAX;
    }
    return days * (DAY / SEC) + seconds;
}

static void name_after_command(const char *command, PasteFinding *found) {
    string_copy(found->text, sizeof(found->text), command);
    const char *end = command + strcspn(command, " ");
    if (*command == '[' && endswith(command, "]")) {
        copy_span(found->task.comm, sizeof(found->task.comm), command + 1, command + strlen(command) - 1);
        found->text[0] = '\0';
        return;
    }
    const char *slash = memrchr(command, '/', end - command);
    copy_span(found->task.comm, COMM_LENGTH + 1, slash ? slash + 1 : command, back_over(command, end, ":"));
}

/* ps -f, with or without a STAT column before the time, and ps aux:
 * root      4242     1  0 09:15 ?        00:00:00 sync
 * root      4242  0.0  0.0   5480   900 ?        D    09:15   0:00 sync */
static bool read_ps_row(const char *text, PasteFinding *found) {
    const char *pid = skip_columns(text, 1), *third = skip_columns(text, 2);
    bool full = is_number_column(third) && is_number_column(skip_columns(text, 3));
    const char *time = skip_columns(text, full ? 6 : 9), *state = full ? NULL : skip_columns(text, 7);
    if (full && isupper((unsigned char)*time)) {
        state = time;
        time = skip_columns(time, 1);
    }
    if (!is_number_column(pid) || !is_time_column(time) || (state && !isupper((unsigned char)*state)))
        return false;
    copy_span(found->user, sizeof(found->user), text, text + strcspn(text, " "));
    const char *tty = skip_columns(text, full ? 5 : 6);
    copy_span(found->tty, sizeof(found->tty), tty, tty + strcspn(tty, " "));
    found->number = read_cpu_seconds(time);
    found->pid = found->task.tid = pid_at(pid);
    found->ppid = full ? pid_at(third) : -1;
    if (state)
        found->state = *state;
    name_after_command(skip_columns(time, 1), found);
    return true;
}

/* 1941955, ===117547===, PID 812:, 838 btrfs-transacti D, [92] "khugepaged" */
static bool read_loop_label(const char *text, PasteFinding *found) {
    text += strspn(text, "=-*#[ ");
    if (strncasecmp(text, "pid", 3) == 0 || strncasecmp(text, "tid", 3) == 0)
        text += 3 + strspn(text + 3, ":= ");
    size_t digits = strspn(text, DIGITS);
    const char *name = text + digits + strspn(text + digits, "=-*]: ");
    if (digits == 0 || digits > 7 || (*name && name[-1] != ' '))
        return false;

    const char *end = name + strlen(name);
    if (end - name > 2 && end[-2] == ' ' && strchr("RSDTtZI", end[-1])) {
        found->state = end[-1];
        end -= 2;
    }
    name += strspn(name, "\"(");
    end = back_over(name, end, "=-*:\") ");
    if (end - name > COMM_LENGTH && memchr(name, ' ', end - name))
        return false;
    copy_span(found->task.comm, sizeof(found->task.comm), name, end);
    found->task.tid = pid_at(text);
    return found->task.tid > 0;
}

bool read_label_line(const char *text, PasteFinding *found) {
    if (startswith(text, "UID ") && startswith(skip_columns(text, 1), "PID ")) {
        found->kind = FOUND_PS_HEADER;
        return true;
    }
    found->kind = FOUND_LABEL;
    return read_ps_row(text, found) || read_loop_label(text, found);
}
