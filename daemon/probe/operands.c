#include "probe/operands.h"

#include <limits.h>
#include <linux/aio_abi.h>

#include "host/host_files.h"
#include "host/mappings.h"
#include "host/processes.h"
#include "host/target_memory.h"

/* With paths of PATH_MAX bytes this many still fit in one message. */
#define MAX_OPERANDS 32
#define MAX_OPEN_FILES 1024
#define MAX_IOCBS 16
#define MAX_MAPS_BYTES ((size_t)16 * 1024 * 1024)

typedef struct OperandReader {
    const ResourceQuery *query;
    int task_fd;
    TargetMemory memory;
    Operands *operands;
} OperandReader;

static void note_trouble(const OperandReader *reader, Missing trouble) {
    if (!is_missing(reader->operands->trouble))
        missing_assign(&reader->operands->trouble, trouble);
}

static void note_error(const OperandReader *reader, const char *what, int error) {
    AUTO(free) char *reason = xasprintf("%s: %s", what, strerror(abs(error)));
    note_trouble(reader, (Missing){missing_from_error(error).code, reason});
}

/* Two files on a filesystem are enough to show that the file is in doubt. */
static void add_operand(const OperandReader *reader, const Operand *operand) {
    Operands *operands = reader->operands;
    unsigned neighbours = 0;
    FOREACH(other, operands->items, operands->count) {
        if (operand->lookup || other->rank != operand->rank || other->mount_id != operand->mount_id ||
            other->device != operand->device)
            continue;
        if (streq(other->path, operand->path) || ++neighbours == 2)
            return;
    }
    if (operands->count == MAX_OPERANDS)
        return;
    Operand *added = ARRAY_PUSH(operands->items, operands->count);
    *added = *operand;
    added->path = xstrdup(operand->path);
    added->lookup = xstrdup(operand->lookup);
}

/* Adds `operand` with the path and mount of a descriptor, which may be AT_FDCWD. */
static void add_descriptor(const OperandReader *reader, int fd, Operand operand) {
    AUTO(free)
    char *path = fd == AT_FDCWD ? host_read_link(reader->task_fd, "cwd") : host_read_link(reader->task_fd, "fd/%d", fd);
    if (!path && operand.rank == OPERAND_NAMED && fd != -1)
        note_error(reader, "cannot read its descriptor", errno);
    /* This leaves out pipes and sockets, and epoll, whose fdinfo takes a lock. */
    if (!path || *path != '/')
        return;
    /* So does that of some devices. */
    bool has_info = fd != AT_FDCWD && (!startswith(path, "/dev/") || startswith(path, "/dev/shm/"));
    AUTO(free) char *info = has_info ? host_read(reader->task_fd, "fdinfo/%d", fd) : NULL;
    /* Only a file that is open for both can have been mapped for writing. */
    if (operand.rank == OPERAND_GUESSED && fdinfo_access_mode(info) != O_RDWR)
        return;
    uint64_t id;
    operand.path = path;
    operand.mount_id = text_find_number(info, "mnt_id:", &id) && id <= INT_MAX ? (int)id : -1;
    add_operand(reader, &operand);
}

static void add_open_files(const OperandReader *reader, OperandRank rank) {
    AUTO(strings_done) Strings names = host_list(reader->task_fd, MAX_OPEN_FILES, "fd");
    FOREACH(name, names.items, names.count) {
        uint64_t fd;
        if (parse_u64(*name, &fd) == 0 && fd > STDERR_FILENO && fd <= INT_MAX)
            add_descriptor(reader, (int)fd, (Operand){.rank = rank});
    }
}

static void add_path(const OperandReader *reader, int directory_fd, uint64_t address, const Argument *argument) {
    AUTO(buffer_done) Buffer text = {0};
    int r = address ? target_memory_read_path(&reader->memory, address, &text) : 0;
    if (r < 0) {
        note_trouble(reader, r == -EFAULT ? MISSING(NOT_TRIED, "its path argument is not in memory")
                                          : MISSING(FAILED, "its path argument is too long"));
        return;
    }
    Operand operand = {.mount_id = -1, .rank = OPERAND_NAMED, .follow = argument->follow};
    operand.lookup = text.length > 0 ? text.data : NULL;
    const char *own_fd =
        startswith(buffer_string(&text), "/proc/self/fd/") ?: startswith(buffer_string(&text), "/dev/fd/");
    uint64_t fd;
    if (own_fd && parse_u64(own_fd, &fd) == 0 && fd <= INT_MAX) {
        add_descriptor(reader, (int)fd, (Operand){.rank = OPERAND_NAMED});
    } else if (operand.lookup && *operand.lookup == '/') {
        operand.path = reader->operands->root ?: "/";
        add_operand(reader, &operand);
    } else if (operand.lookup || argument->kind == ARGUMENT_PATH_AT) {
        add_descriptor(reader, directory_fd, operand);
    }
}

static void add_iocbs(const OperandReader *reader, uint64_t count, uint64_t array) {
    for (uint64_t i = 0; i < MIN(count, MAX_IOCBS); i++) {
        uintptr_t address;
        struct iocb iocb;
        if (target_memory_read(&reader->memory, array + i * sizeof(address), &address, sizeof(address)) < 0 ||
            target_memory_read(&reader->memory, address, &iocb, sizeof(iocb)) < 0)
            break;
        add_descriptor(reader, (int)iocb.aio_fildes, (Operand){.rank = OPERAND_POSSIBLE});
    }
}

/* The kernel does not tell the address of a fault. But a register that points at a page which cannot be used yet,
 * within a file, very likely holds it. In a system call the fault is somewhere in a buffer that an argument points at.
 */
static bool fault_points_into(const OperandReader *reader, const Mapping *mapping) {
    const SyscallRegisters *entry = &reader->query->entry;
    if (!entry->known)
        return false;
    for (size_t i = 0; i <= ELEMENTS(entry->args); i++) {
        bool is_pc = i == ELEMENTS(entry->args);
        uint64_t address = is_pc ? entry->pc : entry->args[i];
        if (address >= mapping->start && address < mapping->end &&
            ((reader->query->access == ACCESS_WRITE && mapping->shared_writable) || (i == 1 && entry->number >= 0) ||
             !target_memory_is_resident(&reader->memory, address, 1)))
            return true;
    }
    return false;
}

static void add_mappings(const OperandReader *reader, const Argument *argument) {
    const ResourceQuery *query = reader->query;
    AUTO(buffer_done) Buffer text = {0};
    int r = read_file_at(reader->task_fd, "maps", MAX_MAPS_BYTES, &text);
    if (r < 0)
        note_error(reader, "cannot read its mappings", r);
    uint64_t address = query->entry.args[argument->index];
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        Mapping mapping;
        if (!mapping_parse(line, &mapping) || mapping.path[0] != '/')
            continue;
        bool in_fault = argument->kind == ARGUMENT_FAULT;
        bool named = in_fault ? fault_points_into(reader, &mapping) : address >= mapping.start && address < mapping.end;
        if (named || (in_fault && (query->access != ACCESS_WRITE || mapping.shared_writable)))
            add_operand(reader, &(Operand){.path = (char *)mapping.path,
                                           .mount_id = -1,
                                           .device = mapping.device,
                                           .rank = named ? OPERAND_NAMED : OPERAND_POSSIBLE});
    }
}

static bool open_memory(OperandReader *reader) {
    if (reader->query->memory_locked_up) {
        note_trouble(reader, MISSING(NOT_TRIED, "the process's mmap_lock is held or waited for"));
        return false;
    }
    int r = reader->memory.mem_fd < 0 ? target_memory_open(reader->task_fd, &reader->memory) : 0;
    if (r < 0)
        note_error(reader, "cannot read its memory", r);
    return r == 0;
}

static void add_argument(OperandReader *reader, const Argument *argument) {
    const uint64_t *value = &reader->query->entry.args[argument->index];
    if (argument->kind == ARGUMENT_DESCRIPTOR)
        add_descriptor(reader, (int)value[0], (Operand){.rank = OPERAND_NAMED, .access = argument->access});
    else if (argument->kind == ARGUMENT_OPEN_FILES)
        add_open_files(reader, OPERAND_POSSIBLE);
    else if (argument->kind == ARGUMENT_FAULT && reader->query->access == ACCESS_WRITE && !open_memory(reader))
        add_open_files(reader, OPERAND_GUESSED);
    else if (argument->kind == ARGUMENT_NONE || !open_memory(reader))
        return;
    else if (argument->kind == ARGUMENT_PATH)
        add_path(reader, AT_FDCWD, value[0], argument);
    else if (argument->kind == ARGUMENT_PATH_AT)
        add_path(reader, (int)value[0], value[1], argument);
    else if (argument->kind == ARGUMENT_IOCBS)
        add_iocbs(reader, value[0], value[1]);
    else
        add_mappings(reader, argument);
}

/* Once exec has replaced the memory that held the path, the program is the one being loaded. */
static void add_program(const OperandReader *reader) {
    AUTO(free) char *path = host_read_link(reader->task_fd, "exe");
    if (path)
        add_operand(reader, &(Operand){.path = path, .mount_id = -1, .rank = OPERAND_NAMED});
}

/* "1 0x3 0x7f3a1c2e4000 ...", or "running". A task that wakes and waits again in the same call has not moved on. */
static bool has_moved_on(const OperandReader *reader) {
    const SyscallRegisters *entry = &reader->query->entry;
    AUTO(free) char *text = entry->known && entry->number >= 0 ? host_read(reader->task_fd, "syscall") : NULL;
    if (!text || startswith(text, "running"))
        return false;
    char *p;
    return strtol(text, &p, 10) != entry->number || (uint32_t)strtoull(p, NULL, 16) != (uint32_t)entry->args[0];
}

int operands_read(int root_fd, const ResourceQuery *query, Operands *ret) {
    AUTO(close) int task_fd = host_open_task(root_fd, query->pid, query->tid);
    if (task_fd < 0)
        return task_fd;
    *ret = (Operands){0};
    if (query->kernel_thread) {
        ret->name = host_read(task_fd, "comm");
        return 0;
    }

    ret->namespace = host_read_link(task_fd, "ns/mnt");
    ret->root = host_read_link(task_fd, "root");
    OperandReader reader = {query, task_fd, TARGET_MEMORY_CLOSED, ret};
    FOREACH(argument, query->arguments, ELEMENTS(query->arguments))
        add_argument(&reader, argument);
    if (ret->count == 0 && query->in_exec && !query->memory_locked_up)
        add_program(&reader);
    target_memory_close(&reader.memory);

    if (ret->count > 0 && has_moved_on(&reader)) {
        note_trouble(&reader, MISSING(MOVED_ON, "the task had moved on"));
        FOREACH(operand, ret->items, ret->count)
            operand->stale = true;
    }
    return 0;
}

void operands_done(Operands *operands) {
    FOREACH(operand, operands->items, operands->count) {
        free(operand->path);
        free(operand->lookup);
    }
    free(operands->items);
    free(operands->namespace);
    free(operands->root);
    missing_assign(&operands->trouble, NOT_MISSING);
    free(operands->name);
    *operands = (Operands){0};
}

void operands_pack(const Operands *operands, Buffer *out) {
    buffer_pack_string(out, operands->namespace);
    buffer_pack_string(out, operands->root);
    missing_pack(operands->trouble, out);
    buffer_pack_string(out, operands->name);
    FOREACH(operand, operands->items, operands->count) {
        buffer_append(out, operand, sizeof(*operand));
        buffer_pack_string(out, operand->path);
        buffer_pack_string(out, operand->lookup);
    }
}

Operands operands_unpack(Cursor *cursor) {
    Operands operands = {0};
    operands.namespace = xstrdup(cursor_string(cursor));
    operands.root = xstrdup(cursor_string(cursor));
    missing_assign(&operands.trouble, missing_unpack(cursor));
    operands.name = xstrdup(cursor_string(cursor));
    for (Operand operand; cursor_copy(cursor, &operand, sizeof(operand));) {
        operand.path = xstrdup(cursor_string(cursor) ?: "/");
        operand.lookup = xstrdup(cursor_string(cursor));
        *ARRAY_PUSH(operands.items, operands.count) = operand;
    }
    return operands;
}
