#include "probe/resource_find.h"

#include <sys/sysmacros.h>

#include "base/word_list.h"
#include "host/block_device.h"
#include "host/mount_cache.h"
#include "probe/cached_links.h"
#include "probe/mount_resource.h"

#define MAX_LAYERS 128

typedef struct ResourceCandidate {
    const Mount *mount; /* NULL for a block device that is not mounted */
    dev_t device;
    char *path;
    OperandRank rank;
    Access access;
} ResourceCandidate;

typedef struct ResourceSearch {
    int root_fd;
    const ResourceQuery *query;
    const MountTable *own, *host; /* the task's, and the first process's */
    ResourceCandidate *candidates;
    size_t count;
    char *other_path; /* a file that was named and is on no filesystem with data, such as a character device */
    bool detached;    /* a named file's mount is in no table */
} ResourceSearch;

static void drop_candidates(ResourceSearch *search) {
    FOREACH(candidate, search->candidates, search->count)
        free(candidate->path);
    search->count = 0;
}

static void search_done(ResourceSearch *search) {
    drop_candidates(search);
    free(search->candidates);
    free(search->other_path);
}
#define search_done_cleanup search_done

static void add_candidate(ResourceSearch *search, const Mount *mount, dev_t device, const char *path,
                          const Operand *operand) {
    *ARRAY_PUSH(search->candidates, search->count) =
        (ResourceCandidate){mount, device, xstrdup(path), operand ? operand->rank : OPERAND_POSSIBLE,
                            operand ? operand->access : ACCESS_ANY};
}

static bool add_if_it_fits(ResourceSearch *search, const Mount *mount, const char *path, const Operand *operand) {
    bool fits = mount && resource_query_fits(search->query, mount);
    if (fits)
        add_candidate(search, mount, mount->device, path, operand);
    return fits;
}

static const Mount *find_device(const ResourceSearch *search, dev_t device) {
    return mounts_find_device(search->own, device) ?: mounts_find_device(search->host, device);
}

static char *device_name(const ResourceSearch *search, const Mount *mount, dev_t device) {
    return mount ? mount_device_name(search->root_fd, mount) : block_device_from_number(search->root_fd, device);
}

/* A file in an overlay is really on the filesystem of one of its layers, and is written only in the upper one. */
static void add_layers(ResourceSearch *search, const Mount *overlay, const char *path, const Operand *operand) {
    AUTO(free) char *options = xstrdup(overlay->options);
    bool writes = search->query->access == ACCESS_WRITE;
    unsigned layers = 0;
    for (char *rest = options, *value; (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, "=");
        if (!streq(name, "upperdir") && (writes || !startswith(name, "lowerdir")))
            continue;
        for (char *layer; (layer = strsep(&value, ":")) && layers++ < MAX_LAYERS;)
            if (*layer == '/')
                add_if_it_fits(search, mounts_find_path(search->host, mounts_unescape(layer)), path, operand);
    }
}

static bool add_block_node(ResourceSearch *search, const char *path, const Operand *operand) {
    AUTO(free) char *name = block_device_from_path(search->root_fd, path);
    dev_t device = name ? block_device_number(search->root_fd, name) : 0;
    if (device && !cause_is_remote(search->query->cause))
        add_candidate(search, find_device(search, device), device, path, operand);
    return device != 0;
}

static const Mount *find_mount(ResourceSearch *search, const Operand *operand) {
    if (operand->mount_id >= 0) {
        const Mount *mount =
            mounts_find_id(search->own, operand->mount_id) ?: mounts_find_id(search->host, operand->mount_id);
        search->detached |= !mount && operand->rank == OPERAND_NAMED && !startswith(operand->path, "/memfd:");
        return mount;
    }
    const Mount *mount = mounts_find_path(search->own, operand->path);
    /* A mapping in an overlay or a btrfs subvolume may show a number that no mount has. Nor does shared memory. */
    if (!operand->device || (mount && mount->device == operand->device))
        return mount;
    const Mount *by_device = find_device(search, operand->device);
    if (by_device)
        return by_device;
    bool is_in_overlay = mount && streq(mount->fstype, "overlay") && !endswith(operand->path, " (deleted)");
    return is_in_overlay ? mount : NULL;
}

static void add_operand(ResourceSearch *search, const Operand *operand, const char *root) {
    const Mount *mount = find_mount(search, operand);
    AUTO(buffer_done) Buffer resolved = {0};
    if (operand->lookup) {
        if (operand->stale || (!mount && operand->mount_id >= 0))
            return;
        CachedLinks links = {search->root_fd, search->query, search->own, root};
        PathWalk walk = {search->own, root, operand->follow, cached_link_read, &links};
        mount = mounts_walk(&walk, mount, operand->path, operand->lookup, &resolved);
    }
    const char *path = operand->stale ? NULL : resolved.data ?: operand->path;
    if (path && add_block_node(search, path, operand))
        return;

    size_t before = search->count;
    if (mount && streq(mount->fstype, "overlay") && search->query->cause != CAUSE_INODE_LOCK)
        add_layers(search, mount, path, operand);
    if (search->count > before || add_if_it_fits(search, mount, path, operand))
        return;
    if (operand->rank == OPERAND_NAMED && !search->other_path)
        search->other_path = xstrdup(path);
    /* A lookup can hang on a server that its path only passes through. */
    for (size_t i = 0; mount && operand->lookup && cause_is_remote(search->query->cause) && i < search->own->count; i++)
        if (add_if_it_fits(search, mount = mounts_find_id(search->own, mount->parent_id), path, operand))
            break;
}

static bool on_one_filesystem(const ResourceSearch *search) {
    FOREACH(candidate, search->candidates, search->count)
        if (candidate->device != search->candidates[0].device)
            return false;
    return search->count > 0;
}

typedef bool (*Preference)(const ResourceSearch *search, const ResourceCandidate *candidate);

static bool is_named(const ResourceSearch *search, const ResourceCandidate *candidate) {
    (void)search;
    return candidate->rank == OPERAND_NAMED;
}

static bool has_the_access(const ResourceSearch *search, const ResourceCandidate *candidate) {
    return candidate->access != ACCESS_ANY && candidate->access == search->query->access;
}

static BlockState device_state(const ResourceSearch *search, const ResourceCandidate *candidate) {
    bool waits_for_io = cause_in(search->query->cause, TRAIT_AWAITS_REQUESTS);
    AUTO(free) char *name = waits_for_io ? device_name(search, candidate->mount, candidate->device) : NULL;
    return name ? block_device_state(search->root_fd, name) : (BlockState){0};
}

static bool is_suspended(const ResourceSearch *search, const ResourceCandidate *candidate) {
    return device_state(search, candidate).suspended;
}

/* Nothing waits for a disk that has no request in flight. */
static bool is_not_idle(const ResourceSearch *search, const ResourceCandidate *candidate) {
    BlockState state = device_state(search, candidate);
    return !state.known || state.reading > 0 || state.writing > 0;
}

/* Keeps the preferred candidates, if there are any, and says whether there were. */
static bool narrow(ResourceSearch *search, Preference prefer) {
    size_t kept = 0;
    FOREACH(candidate, search->candidates, search->count)
        if (prefer(search, candidate)) {
            ResourceCandidate moved = *candidate;
            *candidate = search->candidates[kept];
            search->candidates[kept++] = moved;
        }
    while (kept > 0 && search->count > kept)
        free(search->candidates[--search->count].path);
    return kept > 0;
}

static void describe(const ResourceSearch *search, Resource *ret) {
    const ResourceCandidate *first = search->candidates;
    const char *path = first->path;
    FOREACH(other, search->candidates, search->count)
        if (first->rank != OPERAND_NAMED && !streq(other->path, path))
            path = NULL;
    AUTO(free) char *device = first->mount ? NULL : device_name(search, NULL, first->device);
    if (first->mount)
        *ret = resource_of_mount(search->root_fd, first->mount, search->own, search->host);
    else if (device)
        *ret = resource_of_device(search->root_fd, device);
    ret->path = xstrdup(path);
}

/* Adds each filesystem that fits once. Some calls, such as sync(), reach beyond the task's namespace. */
static void add_all_filesystems(ResourceSearch *search) {
    const MountTable *tables[] = {search->own, search->host};
    FOREACH(table, tables, ELEMENTS(tables))
        FOREACH(mount, (*table)->items, (*table)->count) {
            bool known = false;
            FOREACH(candidate, search->candidates, search->count)
                known |= candidate->device == mount->device;
            if (!known && resource_query_fits(search->query, mount))
                add_candidate(search, mounts_find_device(*table, mount->device), mount->device, NULL, NULL);
        }
}

/* The worker of a loop device waits for what is behind that, and not for the device. */
static bool add_backing_file(ResourceSearch *search, const char *device) {
    AUTO(free) char *path = startswith(device, "loop") ? block_device_backing_file(search->root_fd, device) : NULL;
    if (path && !add_block_node(search, path, NULL))
        add_if_it_fits(search, mount_of_file(search->host, search->host, path), path, NULL);
    return path;
}

/* A thread that writes pages back is named after the whole disk, not the partition. */
static void add_kernel_thread(ResourceSearch *search, const char *name) {
    bool cut;
    AUTO(free) char *device = kernel_thread_device(name, &cut);
    if (!device || (name_in(name, "loop* kworker/*+loop* kworker/*-loop*") && add_backing_file(search, device)))
        return;
    char *colon;
    unsigned high = strtoul(device, &colon, 10);
    dev_t number =
        *colon == ':' ? makedev(high, strtoul(colon + 1, NULL, 10)) : block_device_number(search->root_fd, device);
    AUTO(free) char *whole = block_device_from_number(search->root_fd, number);
    if (!cut && number && add_if_it_fits(search, mounts_find_device(search->host, number), NULL, NULL))
        return;

    FOREACH(mount, search->host->items, search->host->count) {
        if (!resource_query_fits(search->query, mount) || mounts_find_device(search->host, mount->device) != mount)
            continue;
        AUTO(free) char *part = device_name(search, mount, mount->device);
        AUTO(free) char *disk = part ? block_device_disk(search->root_fd, part) : NULL;
        if (part && (cut ? startswith(part, device) != NULL : streq(disk, whole) || streq(part, whole)))
            add_candidate(search, mount, mount->device, NULL, NULL);
    }
    if (!on_one_filesystem(search) && whole && !cut && !cause_is_remote(search->query->cause)) {
        drop_candidates(search);
        add_candidate(search, NULL, number, NULL, NULL);
    }
}

static Missing find_only_candidate(ResourceSearch *search, const Operands *operands) {
    const ResourceQuery *query = search->query;
    if (search->detached)
        return MISSING(GONE, "its filesystem has been unmounted");
    add_all_filesystems(search);
    /* Without a sign of the filesystem's type the wait may as well be for swap or a bare disk. */
    if ((query->filesystems && on_one_filesystem(search)) ||
        (narrow(search, is_suspended) && on_one_filesystem(search)))
        return NOT_MISSING;
    if (is_missing(operands->trouble))
        return operands->trouble;
    return MISSING(NOT_NAMED,
                   operands->count > 0 ? "no file that it names fits the cause" : "the task does not name a file");
}

Missing resource_find(int root_fd, const ResourceQuery *query, const Operands *operands, Resource *ret) {
    /* Its path now leads to the filesystem that it was mounted on. */
    if (query->unmounts)
        return MISSING(GONE, "its filesystem is being unmounted");
    AUTO(search_done) ResourceSearch search = {root_fd, query, .host = mount_cache_host(root_fd, query->asked_mono)};
    search.own = query->kernel_thread ? search.host
                                      : mount_cache_task(root_fd, query->pid, query->tid, operands->namespace,
                                                         operands->root, query->asked_mono);
    if (query->kernel_thread)
        add_kernel_thread(&search, operands->name ?: query->comm);
    FOREACH(operand, operands->items, operands->count)
        add_operand(&search, operand, operands->root ?: "/");

    narrow(&search, is_named);
    narrow(&search, has_the_access);
    if (!on_one_filesystem(&search) && !narrow(&search, is_suspended))
        narrow(&search, is_not_idle);

    Missing trouble = NOT_MISSING;
    if (search.count == 0 && !resource_query_needs_filesystem(query)) {
        ret->path = TAKE_PTR(search.other_path);
        return ret->path ? NOT_MISSING : operands->trouble;
    }
    if (search.count == 0)
        trouble = find_only_candidate(&search, operands);
    else if (!on_one_filesystem(&search))
        trouble = MISSING(UNCERTAIN, "it could be on more than one filesystem");
    if (is_missing(trouble) || search.count == 0)
        return trouble;
    describe(&search, ret);
    if (search.candidates->rank == OPERAND_GUESSED)
        return MISSING(UNCERTAIN, "a guess from its open files: its mappings cannot be read");
    return NOT_MISSING;
}
