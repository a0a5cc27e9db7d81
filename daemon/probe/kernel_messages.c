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
    {"device-mapper: multipath: *path*", DISK, false},
    {"device-mapper: thin: *", DISK, false},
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
    if (time_mono < usec_between(BEFORE_ONSET_US, filter->onset_mono) || startswith(semicolon + 1, "kstacks"))
        return;

    /* Routine: a filesystem has tried a discard or the like, and goes on without. */
    if (startswith(semicolon + 1, "operation not supported error"))
        return;

    AUTO(free) char *text = xstrndup(semicolon + 1, strcspn(semicolon + 1, "\n"));
    const struct Topic *found = NULL;
    FOREACH(topic, topics, ELEMENTS(topics))
        if (!found && (!topic->causes || cause_in(filter->cause, topic->causes)) &&
            fnmatch(topic->pattern, text, 0) == 0)
            found = topic;
    /* Notices such as "mounted filesystem" name the device too. */
    bool is_warning = (strtoul(record, NULL, 10) & 7) <= LOG_WARNING;
    bool related = mentions(text, &filter->names) ? found || is_warning
                                                  : found && !(found->about_other && filter->names.count > 0);
    if (found && !found->causes)
        keep(&filter->general, MAX_GENERAL, text);
    else if (related && time_mono < filter->onset_mono && endswith(text, " OK"))
        strings_done(&filter->specific); /* they were about an earlier outage */
    else if (related)
        keep(&filter->specific, MAX_SPECIFIC, text);
}

void message_filter_done(MessageFilter *filter) {
    strings_done(&filter->names);
    strings_done(&filter->specific);
    strings_done(&filter->general);
}
