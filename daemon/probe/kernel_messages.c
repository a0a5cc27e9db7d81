#include "probe/kernel_messages.h"

#include <ctype.h>
#include <fnmatch.h>
#include <syslog.h>

#define MAX_SPECIFIC 3
#define MAX_GENERAL 1
#define MAX_MESSAGE_BYTES 120
#define BEFORE_ONSET_US MINUTE

#define ON(cause) CAUSE_BIT(CAUSE_##cause)
#define DISK (TRAIT_AWAITS_REQUESTS | ON(ZFS))
#define REMOTE TRAIT_NETWORK

/* The first pattern that matches decides. */
static const struct Topic {
    const char *pattern;
    CauseSet causes;  /* 0: it concerns every incident */
    bool about_other; /* it names its device or server, so without ours it is about another */
} topics[] = {
    {"nfs: server *", ON(NFS) | ON(WRITEBACK) | ON(PAGE_IO), true},
    {"nfsacl: server *", ON(NFS), true},
    {"lockd: *", ON(NFS), false},
    {"NFS*: *server *", ON(NFS), false},
    {"NFS*: *failed*", ON(NFS), false},
    {"RPC: *timed out*", ON(NFS), false},
    {"CIFS*VFS*", ON(CIFS), false},
    {"*ceph: *", ON(CEPH), false},
    {"Lustre*", ON(CLUSTER_FS), false},
    {"LNet*", ON(CLUSTER_FS), false},
    {"[gG][fF][sS]2: *", ON(CLUSTER_FS), false},
    {"o2[ncd]*", ON(CLUSTER_FS), false},
    {"dlm: *", ON(CLUSTER_FS), false},
    {"*Link is Down*", REMOTE, false},
    {"*NETDEV WATCHDOG*", REMOTE | ON(RTNL_LOCK) | ON(DRIVER), false},
    {"*error, dev *", DISK, true},
    {"*I/O error*", DISK, true},
    {"EXT4-fs [ew]*", DISK, true},
    {"Aborting journal*", DISK, true},
    {"ata[0-9]*exception*", DISK, false},
    {"ata[0-9]*reset*", DISK, false},
    {"nvme*timeout*", DISK, false},
    {"nvme*reset*", DISK, false},
    {"sd [0-9]*tim[ei]*out*", DISK, false},
    {"sd [0-9]*abort*", DISK, false},
    {"*rejecting I/O*", DISK, false},
    {"*rport*", DISK, false},
    {"*connection[0-9]*error*", DISK, false},
    {"device-mapper: multipath: [0-9]*path*", DISK, true},
    {"device-mapper: multipath: *path*", DISK, false},
    {"device-mapper: thin: [0-9]*", DISK, true},
    {"device-mapper: thin: *", DISK, false},
    {"block nbd*", DISK, true},
    {"*session recovery timed out*", DISK, false},
    {"md/raid*", DISK, true},
    {"md: *", ON(MD_RAID), true},
    {"WARNING: Pool *", ON(ZFS), false},
    {"*page allocation *", ON(MEMORY), false},
    {"unregister_netdevice: *", ON(RTNL_LOCK) | ON(KERNEL_SYNC), false},
    {"*GPU*[hH][aA][nN][gG]*", ON(DRIVER), false},
    {"NVRM: Xid*", ON(DRIVER), false},
    {"*timed out*", ON(DRIVER), false},
    {"INFO: task * blocked for more than *", 0, false},
    {"*ut of memory: Kill*", 0, false},
    {"*soft lockup*", 0, false},
    {"*hard LOCKUP*", 0, false},
    {"*rcu*detected*stall*", 0, false},
    {"BUG: *", 0, false},
    {"kernel BUG at *", 0, false},
    {"Oops*", 0, false},
    {"*general protection fault*", 0, false},
    {"*Hardware Error*", 0, false},
};

#define IS(condition) (UINT64_C(1) << CONDITION_##condition)
#define NO_ANSWER (IS(UNREACHABLE) | IS(SILENT) | IS(UNANSWERED_CALL) | IS(NO_REPLY))
#define NO_COMPLETIONS (IS(OFFLINE) | IS(NO_COMPLETIONS) | IS(HUNG_LEG))
/* These are worth quoting even if no reading has shown them. */
#define EXPLAINS_ALONE (IS(OUT_OF_DATA) | IS(OUT_OF_METADATA) | IS(NO_PATH))

/* Of the messages that bear on an incident, these tell of its root's condition itself. */
static const struct Sign {
    const char *pattern;
    uint64_t conditions;
} signs[] = {
    {"*switching pool to out-of-data-space*", IS(OUT_OF_DATA)},
    {"*metadata space*", IS(OUT_OF_METADATA)},
    {"*switching pool to read-only*", IS(OUT_OF_METADATA)},
    {"*Failing path*", IS(NO_PATH)},
    {"*not respond*", NO_ANSWER},
    {"*tim[ei]*out*", NO_COMPLETIONS | IS(NO_REPLY) | IS(SILENT_PROCESS) | IS(STOPPED)},
    {"*rejecting I/O*", NO_COMPLETIONS},
    {"*reset*", NO_COMPLETIONS},
    {"*conn*error*", NO_COMPLETIONS},
    {"*rport*", NO_COMPLETIONS},
    {"md: *of RAID array*", IS(RESYNC)},
};

static bool decides(const MessageFilter *filter, const char *text) {
    FOREACH(sign, signs, ELEMENTS(signs))
        if ((filter->condition == CONDITION_NONE ? sign->conditions & EXPLAINS_ALONE
                                                 : sign->conditions >> filter->condition & 1) &&
            fnmatch(sign->pattern, text, 0) == 0)
            return true;
    return false;
}

/* As a whole word, so that sda is not found in sdab. */
static bool mentions(const char *text, const Strings *names) {
    FOREACH(name, names->items, names->count)
        for (const char *p = text; **name && (p = strstr(p, *name)); p++)
            if ((p == text || !isalnum((unsigned char)p[-1])) && !isalnum((unsigned char)p[strlen(*name)]))
                return true;
    return false;
}

static void remove_line(Strings *lines, size_t index) {
    free(lines->items[index]);
    memmove(lines->items + index, lines->items + index + 1, (--lines->count - index) * sizeof(char *));
}

/* A message that repeats is kept once. */
static void keep(Strings *lines, size_t limit, const char *text) {
    char *line = xasprintf("%.*s%s", MAX_MESSAGE_BYTES, text, strlen(text) > MAX_MESSAGE_BYTES ? "..." : "");
    for (size_t i = lines->count; i-- > 0;)
        if (streq(lines->items[i], line))
            remove_line(lines, i);
    if (lines->count == limit)
        remove_line(lines, 0);
    *ARRAY_PUSH(lines->items, lines->count) = line;
}

/* 5,1203,88123456,-;nfs: server nas1 not responding, still trying */
void message_filter_feed(MessageFilter *filter, const char *record) {
    const char *comma = strchr(record, ','), *semicolon = strchr(record, ';');
    if (!comma || !semicolon)
        return;
    char *end;
    uint64_t sequence = strtoull(comma + 1, &end, 10);
    usec_t time_mono = *end == ',' ? strtoull(end + 1, NULL, 10) : 0;
    if (sequence < filter->next_sequence)
        return;
    filter->next_sequence = sequence + 1;
    /* A pool may have been full for hours before anybody wrote to it. */
    bool is_old = time_mono < usec_between(BEFORE_ONSET_US, filter->onset_mono);
    if ((is_old && condition_info(filter->condition)->state != NODE_FULL && filter->condition != CONDITION_NO_PATH) ||
        startswith(semicolon + 1, "kstacks"))
        return;

    /* Routine: a filesystem has tried a discard or the like, and goes on without. */
    if (startswith(semicolon + 1, "operation not supported error"))
        return;

    AUTO(free) char *text = xstrndup(semicolon + 1, strcspn(semicolon + 1, "\n"));
    const struct Topic *found = NULL;
    FOREACH(topic, topics, ELEMENTS(topics))
        if (!found && (!topic->causes || (filter->causes & topic->causes)) && fnmatch(topic->pattern, text, 0) == 0)
            found = topic;
    /* Notices such as "mounted filesystem" name the device too. */
    bool is_warning = (strtoul(record, NULL, 10) & 7) <= LOG_WARNING;
    bool related = mentions(text, &filter->names) ? found || is_warning
                                                  : found && !(found->about_other && filter->names.count > 0);
    if (related && (!found || found->causes) && decides(filter, text)) {
        keep(&filter->deciding, 1, text);
    } else if (is_old) {
        return;
    } else if (found && !found->causes) {
        keep(&filter->general, MAX_GENERAL, text);
    } else if (related && time_mono < filter->onset_mono && endswith(text, " OK")) {
        /* They were about an earlier outage. */
        strings_done(&filter->specific);
        strings_done(&filter->deciding);
    } else if (related) {
        keep(&filter->specific, MAX_SPECIFIC, text);
    }
}

void message_filter_done(MessageFilter *filter) {
    strings_done(&filter->names);
    strings_done(&filter->specific);
    strings_done(&filter->general);
    strings_done(&filter->deciding);
}
