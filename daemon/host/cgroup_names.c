#include "host/cgroup_names.h"

#include "host/pod_names.h"

#define ID_DIGITS 64
#define SHORT_ID_DIGITS 12

/* A container's cgroup is PREFIX + its id or name + SUFFIX, below PARENT if that is given. */
static const struct ContainerForm {
    const char *runtime, *parent, *prefix, *suffix;
    bool named; /* otherwise by a hexadecimal id */
} container_forms[] = {
    {"docker", NULL, "docker-", ".scope", false},
    {"docker", "docker", "", "", false},
    {"podman", NULL, "libpod-", ".scope", false},
    {"podman", NULL, "libpod-", "", false},
    {"podman", NULL, "libpod-payload-", "", false},
    {"containerd", NULL, "cri-containerd-", ".scope", false},
    {"containerd", NULL, "nerdctl-", ".scope", false},
    {"cri-o", NULL, "crio-", ".scope", false},
    {"cri-o", NULL, "crio-", "", false},
    {"container", NULL, "", "", false}, /* Kubernetes and containerd without the systemd driver */
    {"lxc", NULL, "lxc.payload.", "", true},
    {"lxc", "lxc.payload", "", "", true},
    {"lxc", "lxc", "", "", true},
    {"nspawn", NULL, "systemd-nspawn@", ".service", true},
    {"machine", "machine.slice", "machine-", ".scope", true},
};

/* systemd writes a dash within a name as \x2d. */
static void append_unescaped(Buffer *out, const char *name, size_t length) {
    for (size_t i = 0; i < length; i++) {
        bool dash = length - i >= 4 && startswith(name + i, "\\x2d");
        buffer_putc(out, dash ? '-' : name[i]);
        i += dash ? 3 : 0;
    }
}

static char *container_of(const char *parent, const char *component) {
    /* containerd spells a systemd path "SLICE:cri-containerd:ID" when its own driver is cgroupfs. */
    const char *id = strstr(component, ":cri-containerd:");
    if (id)
        return xasprintf("containerd:%.*s", SHORT_ID_DIGITS, strrchr(id, ':') + 1);

    FOREACH(form, container_forms, ELEMENTS(container_forms)) {
        const char *name = startswith(component, form->prefix);
        if (!name || !endswith(name, form->suffix) || (form->parent && !streq(form->parent, parent)))
            continue;
        size_t length = strlen(name) - strlen(form->suffix);
        if (form->named ? length == 0 : length != ID_DIGITS || strspn(name, "0123456789abcdef") != ID_DIGITS)
            continue;
        Buffer out = {0};
        buffer_printf(&out, "%s:", form->runtime);
        append_unescaped(&out, name, form->named ? length : SHORT_ID_DIGITS);
        return buffer_take(&out);
    }
    return NULL;
}

static bool is_unit(const char *name) {
    static const char *const suffixes[] = {".service", ".scope", ".mount", ".socket", ".swap"};
    FOREACH(suffix, suffixes, ELEMENTS(suffixes))
        if (endswith(name, *suffix) && !streq(name, *suffix))
            return true;
    return false;
}

/* The unit is the first below the slices, as systemd has it: what lies deeper is delegated. Only a user's manager is
 * looked into, since its own name says nothing about the task. */
static void parse_path(const char *path, Task *task) {
    AUTO(free) char *copy = xstrdup(path);
    bool wants_unit = !task->unit;
    const char *parent = "";
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
        if (!*name || streq(name, ".."))
            continue;
        if (!task->container)
            task->container = container_of(parent, name);
        if (wants_unit && is_unit(name) && !(task->unit && streq(name, "init.scope")))
            string_replace(&task->unit, name + (*name == '_'));
        wants_unit = wants_unit && (endswith(name, ".slice") || startswith(name, "user@"));
        parent = name;
    }
}

/* Which hierarchy says most about a task. One in which it sits at the root says nothing. */
static int hierarchy_rank(const char *controllers, const char *path) {
    if (streq(path, "/"))
        return 1;
    if (!*controllers)
        return 5;
    if (streq(controllers, "name=systemd"))
        return 4;
    return strstr(controllers, "memory") ? 3 : 2;
}

/* 0::/system.slice/backup.service
 * 4:cpu,cpuacct:/docker/3f4e5d6c7b8a... */
void cgroup_parse(const char *text, Task *task) {
    AUTO(free) char *copy = xstrdup(text);
    const char *by_rank[6] = {0};
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || *line != '/')
            continue;
        by_rank[hierarchy_rank(controllers, line)] = line;
        if (strstr(controllers, "blkio"))
            string_replace(&task->io_cgroup, line);
        if (strstr(controllers, "memory"))
            string_replace(&task->memory_cgroup, line);
    }
    for (size_t rank = ELEMENTS(by_rank); rank-- > 0;) {
        if (!by_rank[rank])
            continue;
        if (!task->cgroup)
            task->cgroup = xstrdup(by_rank[rank]);
        parse_path(by_rank[rank], task);
        AUTO(free) char *uid = task->pod ? NULL : pod_uid_of_cgroup(by_rank[rank]);
        if (uid)
            task_set_pod(task, &(Pod){.uid = uid});
    }
}
