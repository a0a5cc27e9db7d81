#include "model/resource.h"

#include <ctype.h>

#define COMM_LENGTH 15

bool resource_is_empty(const Resource *resource) {
    return !resource->path && !resource->mount && !resource->fstype && !resource->source && !resource->device;
}

void resource_assign(Resource *resource, const Resource *source) {
    string_replace(&resource->path, source->path);
    string_replace(&resource->mount, source->mount);
    string_replace(&resource->fstype, source->fstype);
    string_replace(&resource->source, source->source);
    string_replace(&resource->device, source->device);
    string_replace(&resource->host_mount, source->host_mount);
    string_replace(&resource->volume, source->volume);
}

void resource_done(Resource *resource) {
    resource_assign(resource, &(Resource){0});
}

void resource_pack(const Resource *resource, Buffer *out) {
    const char *members[] = {resource->path,   resource->mount,      resource->fstype, resource->source,
                             resource->device, resource->host_mount, resource->volume};
    FOREACH(member, members, ELEMENTS(members))
        buffer_pack_string(out, *member);
}

Resource resource_unpack(Cursor *cursor) {
    Resource resource;
    char **members[] = {&resource.path,   &resource.mount,      &resource.fstype, &resource.source,
                        &resource.device, &resource.host_mount, &resource.volume};
    FOREACH(member, members, ELEMENTS(members))
        **member = (char *)cursor_string(cursor);
    return resource;
}

const char *resource_identity(const Resource *resource) {
    const char *source = resource->source;
    if (source && (*source == '/' || strchr(source, ':')) && !streq(source, "/dev/fuse"))
        return source;
    return resource->device ?: resource_host_mount(resource);
}

bool resources_differ(const Resource *a, const Resource *b) {
    return resource_identity(a) && resource_identity(b) && !streq(resource_identity(a), resource_identity(b));
}

char *source_server(const char *source) {
    const char *unc = source ? startswith(source, "//") : NULL;
    if (unc)
        return xstrndup(unc, strcspn(unc, "/"));
    const char *colon = source ? strstr(source, ":/") : NULL;
    return colon && colon > source ? xstrndup(source, colon - source) : NULL;
}

char *kernel_thread_device(const char *name, bool *ret_cut) {
    /* The device follows the first of these in the name. It ends at the last `end` that a number follows, if given. */
    static const struct {
        const char *start, *end;
    } forms[] = {{"jbd2/", "-"},   {"flush-", NULL},      {"f2fs_ckpt-", NULL},    {"f2fs_gc-", NULL},
                 {"kmmpd-", NULL}, {"f2fs_flush-", NULL}, {"f2fs_discard-", NULL}, {"/", NULL}};

    *ret_cut = strlen(name) == COMM_LENGTH;
    /* A worker is named after what it is doing: kworker/u8:2+flush-253:0. */
    if (startswith(name, "kworker/R-"))
        name += strlen("kworker/R-");
    else if (startswith(name, "kworker/"))
        name += strcspn(name, "+-") + (strpbrk(name, "+-") != NULL);

    if (startswith(name, "md") && strchr(name, '_') && isdigit((unsigned char)name[2]))
        return xstrndup(name, strcspn(name, "_"));
    if (startswith(name, "loop"))
        return xstrdup(name);
    FOREACH(form, forms, ELEMENTS(forms)) {
        const char *start = strstr(name, form->start);
        if (!start || !start[strlen(form->start)])
            continue;
        start += strlen(form->start);
        /* In jbd2/dm-3-8 the first dash is the device's own. */
        const char *end = form->end ? strstr(start + (startswith(start, "dm-") ? 3 : 0), form->end) : NULL;
        *ret_cut &= !end;
        return end ? xstrndup(start, end - start) : xstrdup(start);
    }
    return NULL;
}

bool resource_has_type(const Resource *resource, const char *prefix) {
    return resource->fstype && startswith(resource->fstype, prefix);
}

uint64_t resource_key(const Resource *resource) {
    return hash_string(HASH_SEED, resource_identity(resource));
}
