#include "unwind/file_fetch.h"

#include <utlist.h>

#define MAX_BANS 256
#define MAX_AVOIDED 32
#define FIRST_BAN_US MINUTE /* a healthy file on a busy disk can time out once */
#define LATER_BAN_US (15 * MINUTE)
#define AVOID_US MINUTE

typedef struct Ban {
    FileKey key; /* with FILE_NONE, a filesystem on which an open has timed out */
    usec_t until_mono;
    bool crashed;
} Ban;

typedef struct Fetch {
    Supply *supply;
    FileOrder order;
    bool started;
    SupplyDone done;
    void *userdata;
    struct Fetch *prev, *next;
} Fetch;

struct Supply {
    Pool *probes;
    int mailbox[2];
    Fetch *fetches;
    Ban *bans;
    size_t ban_count;
    Resource avoided[MAX_AVOIDED];
    usec_t avoided_until_mono[MAX_AVOIDED];
    size_t avoided_count;
};

Supply *supply_new(Pool *probes) {
    Supply *supply = NEW(Supply);
    supply->probes = probes;
    supply->mailbox[0] = supply->mailbox[1] = -1;
    return supply;
}

void supply_free(Supply *supply) {
    close_cleanup(&supply->mailbox[0]);
    close_cleanup(&supply->mailbox[1]);
    FOREACH(resource, supply->avoided, supply->avoided_count)
        resource_done(resource);
    free(supply->bans);
    free(supply);
}

int supply_mailbox(Supply *supply) {
    if (supply->mailbox[0] < 0 && (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, supply->mailbox) < 0 ||
                                   shutdown(supply->mailbox[0], SHUT_WR) < 0))
        return -errno;
    return supply->mailbox[0];
}

static Ban *find_ban(const Supply *supply, const FileKey *key) {
    FOREACH(ban, supply->bans, supply->ban_count)
        if (file_key_equal(&ban->key, key))
            return ban;
    return NULL;
}

NEVER_NULL static Ban *make_room_for_ban(Supply *supply) {
    if (supply->ban_count < MAX_BANS)
        return ARRAY_PUSH(supply->bans, supply->ban_count);
    Ban *oldest = supply->bans;
    FOREACH(ban, supply->bans, supply->ban_count)
        if (ban->until_mono < oldest->until_mono)
            oldest = ban;
    return oldest;
}

void supply_ban(Supply *supply, const FileKey *key, bool crashed) {
    Ban *earlier = find_ban(supply, key);
    Ban *ban = earlier ? earlier : make_room_for_ban(supply);
    *ban = (Ban){*key, clock_now(CLOCK_MONOTONIC) + (earlier ? LATER_BAN_US : FIRST_BAN_US), crashed};
}

static void expire_avoided(Supply *supply) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    for (size_t i = supply->avoided_count; i-- > 0;) {
        if (supply->avoided_until_mono[i] > now)
            continue;
        size_t last = --supply->avoided_count;
        resource_done(&supply->avoided[i]);
        supply->avoided[i] = TAKE_VALUE(supply->avoided[last], (Resource){0});
        supply->avoided_until_mono[i] = supply->avoided_until_mono[last];
    }
}

void supply_avoid(Supply *supply, const Resource *resource) {
    if (!resource->fstype)
        return;
    expire_avoided(supply);
    size_t i = 0;
    while (i < supply->avoided_count &&
           !(streq(supply->avoided[i].source, resource->source) && streq(supply->avoided[i].mount, resource->mount)))
        i++;
    if (i == MAX_AVOIDED)
        return;
    supply->avoided_count = MAX(supply->avoided_count, i + 1);
    resource_assign(&supply->avoided[i], resource);
    supply->avoided_until_mono[i] = clock_now(CLOCK_MONOTONIC) + AVOID_US;
}

static FileKey filesystem_of(const Fetch *fetch) {
    return (FileKey){.role = FILE_NONE, .device = fetch->order.want.key.device};
}

/* Each filesystem gets one open at a time, so that a hung one takes one helper. */
static Fetch *first_in_line(const Supply *supply, const FileKey *key) {
    Fetch *fetch;
    DL_FOREACH(supply->fetches, fetch)
        if (fetch->order.want.key.role == key->role && fetch->order.want.key.device == key->device)
            return fetch;
    return NULL;
}

static void start_next(Supply *supply, const FileKey *key);

static void on_opened(int result, void *userdata) {
    AUTO(free) Fetch *fetch = userdata;
    Supply *supply = fetch->supply;
    const FileKey *key = &fetch->order.want.key, filesystem = filesystem_of(fetch);
    DL_DELETE(supply->fetches, fetch);
    if (result == -ETIMEDOUT && key->role == FILE_BINARY)
        supply_ban(supply, &filesystem, false);
    fetch->done(key, result < 0 ? code_file_strerror(result) : NULL, fetch->userdata);
    start_next(supply, key);
}

static void start_next(Supply *supply, const FileKey *key) {
    Fetch *fetch = first_in_line(supply, key);
    if (!fetch || fetch->started)
        return;
    expire_avoided(supply);
    FileKey filesystem = filesystem_of(fetch);
    const Ban *ban = find_ban(supply, &filesystem);
    fetch->started = true;
    fetch->order.suspect = ban && clock_now(CLOCK_MONOTONIC) < ban->until_mono + DAY;
    fetch->order.avoided = supply->avoided;
    fetch->order.avoided_count = supply->avoided_count;
    code_file_submit(supply->probes, &fetch->order, on_opened, fetch);
}

void supply_fetch(Supply *supply, const FileWant *want, pid_t tid, int snapshot_fd, SupplyDone done, void *userdata) {
    const Ban *ban = find_ban(supply, &want->key);
    if (ban && clock_now(CLOCK_MONOTONIC) < ban->until_mono) {
        done(&want->key, ban->crashed ? "it crashed the unwinder" : "the unwinder timed out on it", userdata);
        return;
    }
    Fetch *fetch = NEW(Fetch);
    *fetch = (Fetch){.supply = supply,
                     .order = {.want = *want, .tid = tid, .snapshot_fd = snapshot_fd, .mailbox_fd = supply->mailbox[1]},
                     .done = done,
                     .userdata = userdata};
    DL_APPEND(supply->fetches, fetch);
    start_next(supply, &want->key);
}
