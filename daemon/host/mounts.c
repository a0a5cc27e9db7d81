#include "host/mounts.h"

#include <limits.h>
#include <sys/sysmacros.h>

#define MAX_LINKS 40

char *mounts_unescape(char *text) {
    char *to = text;
    for (const char *p = text; *p; p++) {
        bool octal = p[0] == '\\' && p[1] >= '0' && p[1] <= '3' && strspn(p + 2, "01234567") >= 2;
        *to++ = octal ? (p[1] - '0') << 6 | (p[2] - '0') << 3 | (p[3] - '0') : *p;
        p += octal ? 3 : 0;
    }
    *to = '\0';
    return text;
}

static bool next_number(char **line, const char *separator, int *ret) {
    const char *word = strsep(line, separator);
    uint64_t value;
    if (!word || parse_u64(word, &value) < 0 || value > INT_MAX)
        return false;
    *ret = (int)value;
    return true;
}

/* 36 35 98:0 /mnt1 /mnt/my\040disk rw,noatime master:1 - ext3 /dev/root rw,errors=continue */
static bool parse_line(char *line, Mount *ret) {
    int high, low;
    if (!next_number(&line, " ", &ret->id) || !next_number(&line, " ", &ret->parent_id) ||
        !next_number(&line, ":", &high) || !next_number(&line, " ", &low))
        return false;
    char *root = strsep(&line, " "), *point = strsep(&line, " ");
    while (line && !streq(strsep(&line, " "), "-"))
        continue;
    char *fstype = strsep(&line, " "), *source = strsep(&line, " ");
    if (!line || !root || !point || !fstype || !source || *point != '/')
        return false;
    ret->device = makedev(high, low);
    ret->root = mounts_unescape(root);
    ret->point = mounts_unescape(point);
    ret->fstype = mounts_unescape(fstype);
    ret->source = mounts_unescape(source);
    ret->options = line;
    return true;
}

MountTable mounts_parse(const char *text, const char *root) {
    MountTable table = {0};
    strings_add(&table.storage, text);
    for (char *rest = table.storage.items[0], *line; (line = strsep(&rest, "\n"));) {
        Mount mount;
        if (!parse_line(line, &mount))
            continue;
        if (!streq(root, "/"))
            mount.point = *ARRAY_PUSH(table.storage.items, table.storage.count) =
                xasprintf("%s%s", root, streq(mount.point, "/") ? "" : mount.point);
        *ARRAY_PUSH(table.items, table.count) = mount;
    }
    return table;
}

void mounts_done(MountTable *table) {
    free(table->items);
    strings_done(&table->storage);
    *table = (MountTable){0};
}

const Mount *mounts_find_id(const MountTable *table, int id) {
    FOREACH(mount, table->items, table->count)
        if (mount->id == id)
            return mount;
    return NULL;
}

const Mount *mounts_find_device(const MountTable *table, dev_t device) {
    const Mount *best = NULL;
    FOREACH(mount, table->items, table->count)
        if (mount->device == device && (!best || strlen(mount->root) < strlen(best->root)))
            best = mount;
    return best;
}

const char *path_within(const char *path, const char *directory) {
    const char *rest = startswith(path, streq(directory, "/") ? "" : directory);
    return rest && (*rest == '/' || *rest == '\0') ? rest : NULL;
}

/* The mount on `point` of `parent`; with no parent, one whose parent the table does not have. */
static const Mount *find_child(const MountTable *table, const Mount *parent, const char *point) {
    FOREACH(mount, table->items, table->count) {
        if (mount == parent || (parent && mount->parent_id != parent->id) || !streq(mount->point, point))
            continue;
        if (parent || mount->parent_id == mount->id || !mounts_find_id(table, mount->parent_id))
            return mount;
    }
    return NULL;
}

/* Goes up through all that is mounted on `point`. The count guards against a table with a cycle. */
static const Mount *cross_mounts(const MountTable *table, const Mount *mount, const char *point) {
    const Mount *child;
    for (size_t i = 0; i < table->count && (child = find_child(table, mount, point)); i++)
        mount = child;
    return mount;
}

const Mount *mounts_find_path(const MountTable *table, const char *path) {
    /* A process keeps its root directory when something is mounted on top of it. */
    const Mount *mount = find_child(table, NULL, "/");
    if (mount && streq(mount->fstype, "rootfs"))
        mount = cross_mounts(table, mount, "/");
    AUTO(free) char *prefix = xstrdup(path);
    for (char *end = prefix; *end && end[1];) {
        end = strchrnul(end + 1, '/');
        char saved = TAKE_VALUE(*end, '\0');
        mount = cross_mounts(table, mount, prefix);
        *end = saved;
    }
    return mount;
}

/* While a walk is under way the root directory is "", so that a name can always be appended after a slash. */
static const Mount *jump(const PathWalk *walk, const Mount *mount, const char *directory, Buffer *at) {
    buffer_truncate(at, 0);
    buffer_puts(at, streq(directory, "/") ? "" : directory);
    return mount ?: mounts_find_path(walk->table, directory);
}

static const Mount *step_up(const PathWalk *walk, const Mount *mount, Buffer *at) {
    const char *slash = strrchr(buffer_string(at), '/');
    if (!slash || streq(at->data, walk->root))
        return mount;
    buffer_truncate(at, slash - at->data);
    return mount && path_within(at->data, mount->point) ? mount : mounts_find_path(walk->table, at->data);
}

const Mount *mounts_walk(const PathWalk *walk, const Mount *start, const char *directory, const char *path,
                         Buffer *out) {
    const Mount *mount = *path == '/' ? jump(walk, NULL, walk->root, out) : jump(walk, start, directory, out);
    AUTO(free) char *pending = xstrdup(path);
    unsigned links = 0;
    for (char *rest = pending, *name; (name = strsep(&rest, "/"));) {
        if (streq(name, ".."))
            mount = step_up(walk, mount, out);
        if (!*name || streq(name, ".") || streq(name, ".."))
            continue;

        size_t parent_length = out->length;
        buffer_printf(out, "/%s", name);
        const Mount *below = TAKE_VALUE(mount, cross_mounts(walk->table, mount, out->data));
        if (!mount || mount != below || !walk->read_link || (!rest && !walk->follow_last) || links == MAX_LINKS)
            continue;
        AUTO(free) char *target = walk->read_link(mount, out->data, walk->userdata);
        if (!target)
            continue;

        links++;
        buffer_truncate(out, parent_length);
        if (*target == '/')
            mount = jump(walk, NULL, walk->root, out);
        rest = rest ? xasprintf("%s/%s", target, rest) : xstrdup(target);
        free(TAKE_VALUE(pending, rest));
    }
    if (out->length == 0)
        buffer_putc(out, '/');
    return mount;
}

char *mount_option(const Mount *mount, const char *name) {
    AUTO(free) char *options = xstrdup(mount->options);
    for (char *rest = options, *value; (value = strsep(&rest, ","));)
        if (streq(strsep(&value, "="), name))
            return xstrdup(value ? mounts_unescape(value) : "");
    return NULL;
}
