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

typedef struct FileRequest {
    FileFetcher *fetcher;
    FileOrder order;
    bool started;
    FileFetchDone done;
    void *userdata;
    struct FileRequest *prev, *next;
} FileRequest;

struct FileFetcher {
    Pool *probes;
    int mailbox[2];
    FileRequest *fetches;
    Ban *bans;
    size_t ban_count;
    Resource avoided[MAX_AVOIDED];
    usec_t avoided_until_mono[MAX_AVOIDED];
    size_t avoided_count;
};

FileFetcher *file_fetcher_new(Pool *probes) {
    FileFetcher *fetcher = NEW(FileFetcher);
    fetcher->probes = probes;
    fetcher->mailbox[0] = fetcher->mailbox[1] = -1;
    return fetcher;
}

void file_fetcher_free(FileFetcher *fetcher) {
    close_cleanup(&fetcher->mailbox[0]);
    close_cleanup(&fetcher->mailbox[1]);
    FOREACH(resource, fetcher->avoided, fetcher->avoided_count)
        resource_done(resource);
    free(fetcher->bans);
    free(fetcher);
}

int file_fetcher_mailbox(FileFetcher *fetcher) {
    if (fetcher->mailbox[0] < 0 && (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fetcher->mailbox) < 0 ||
                                    shutdown(fetcher->mailbox[0], SHUT_WR) < 0))
        return -errno;
    return fetcher->mailbox[0];
}

static Ban *find_ban(const FileFetcher *fetcher, const FileKey *key) {
    FOREACH(ban, fetcher->bans, fetcher->ban_count)
        if (file_key_equal(&ban->key, key))
            return ban;
    return NULL;
}

NEVER_NULL static Ban *make_room_for_ban(FileFetcher *fetcher) {
    if (fetcher->ban_count < MAX_BANS)
        return ARRAY_PUSH(fetcher->bans, fetcher->ban_count);
    Ban *oldest = fetcher->bans;
    FOREACH(ban, fetcher->bans, fetcher->ban_count)
        if (ban->until_mono < oldest->until_mono)
            oldest = ban;
    return oldest;
}

void file_fetcher_ban(FileFetcher *fetcher, const FileKey *key, bool crashed) {
    Ban *earlier = find_ban(fetcher, key);
    Ban *ban = earlier ? earlier : make_room_for_ban(fetcher);
    *ban = (Ban){*key, clock_now(CLOCK_MONOTONIC) + (earlier ? LATER_BAN_US : FIRST_BAN_US), crashed};
}

static void expire_avoided(FileFetcher *fetcher) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    for (size_t i = fetcher->avoided_count; i-- > 0;) {
        if (fetcher->avoided_until_mono[i] > now)
            continue;
        size_t last = --fetcher->avoided_count;
        resource_done(&fetcher->avoided[i]);
        fetcher->avoided[i] = TAKE_VALUE(fetcher->avoided[last], (Resource){0});
        fetcher->avoided_until_mono[i] = fetcher->avoided_until_mono[last];
    }
}

void file_fetcher_avoid(FileFetcher *fetcher, const Resource *resource) {
    if (!resource->fstype)
        return;
    expire_avoided(fetcher);
    size_t i = 0;
    while (i < fetcher->avoided_count &&
           !(streq(fetcher->avoided[i].source, resource->source) && streq(fetcher->avoided[i].mount, resource->mount)))
        i++;
    if (i == MAX_AVOIDED)
        return;
    fetcher->avoided_count = MAX(fetcher->avoided_count, i + 1);
    resource_assign(&fetcher->avoided[i], resource);
    fetcher->avoided_until_mono[i] = clock_now(CLOCK_MONOTONIC) + AVOID_US;
}

static FileKey filesystem_of(const FileRequest *fetch) {
    return (FileKey){.role = FILE_NONE, .device = fetch->order.want.key.device};
}

/* Each filesystem gets one open at a time, so that a hung one takes one helper. */
static FileRequest *first_in_line(const FileFetcher *fetcher, const FileKey *key) {
    FileRequest *fetch;
    DL_FOREACH(fetcher->fetches, fetch)
        if (fetch->order.want.key.role == key->role && fetch->order.want.key.device == key->device)
            return fetch;
    return NULL;
}

static void start_next(FileFetcher *fetcher, const FileKey *key);

static void on_opened(int result, void *userdata) {
    AUTO(free) FileRequest *fetch = userdata;
    FileFetcher *fetcher = fetch->fetcher;
    const FileKey *key = &fetch->order.want.key, filesystem = filesystem_of(fetch);
    DL_DELETE(fetcher->fetches, fetch);
    if (result == -ETIMEDOUT && key->role == FILE_BINARY)
        file_fetcher_ban(fetcher, &filesystem, false);
    fetch->done(key, result < 0 ? code_file_strerror(result) : NULL, fetch->userdata);
    start_next(fetcher, key);
}

static void start_next(FileFetcher *fetcher, const FileKey *key) {
    FileRequest *fetch = first_in_line(fetcher, key);
    if (!fetch || fetch->started)
        return;
    expire_avoided(fetcher);
    FileKey filesystem = filesystem_of(fetch);
    const Ban *ban = find_ban(fetcher, &filesystem);
    fetch->started = true;
    fetch->order.suspect = ban && clock_now(CLOCK_MONOTONIC) < ban->until_mono + DAY;
    fetch->order.avoided = fetcher->avoided;
    fetch->order.avoided_count = fetcher->avoided_count;
    code_file_submit(fetcher->probes, &fetch->order, on_opened, fetch);
}

void file_fetch(FileFetcher *fetcher, const FileWant *want, pid_t tid, int copy_fd, FileFetchDone done,
                void *userdata) {
    const Ban *ban = find_ban(fetcher, &want->key);
    if (ban && clock_now(CLOCK_MONOTONIC) < ban->until_mono) {
        done(&want->key, ban->crashed ? "it crashed the unwinder" : "the unwinder timed out on it", userdata);
        return;
    }
    FileRequest *fetch = NEW(FileRequest);
    *fetch = (FileRequest){.fetcher = fetcher,
                           .order = {.want = *want, .tid = tid, .copy_fd = copy_fd, .mailbox_fd = fetcher->mailbox[1]},
                           .done = done,
                           .userdata = userdata};
    DL_APPEND(fetcher->fetches, fetch);
    start_next(fetcher, &want->key);
}
