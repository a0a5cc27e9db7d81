#include "unwind/stack_copy.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"

enum {
    RECORD_THREAD,
    RECORD_PIECE,
};

void snapshot_put_mappings(Buffer *out, const char *maps) {
    buffer_pack_string(out, maps);
}

void snapshot_put_thread(Buffer *out, uint64_t number, const Registers *registers) {
    buffer_pack_u64(out, RECORD_THREAD);
    buffer_pack_u64(out, number);
    buffer_append(out, registers, sizeof(*registers));
}

void snapshot_put_piece(Buffer *out, const StackPiece *piece) {
    buffer_pack_u64(out, RECORD_PIECE);
    buffer_pack_u64(out, piece->address);
    buffer_pack_u64(out, piece->late);
    buffer_pack_bytes(out, piece->bytes, piece->size);
}

int snapshot_seal(const Buffer *content) {
    AUTO(close) int fd = memfd_create("kstacks-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;
    int r = write_all(fd, content->data, content->length);
    if (r < 0)
        return r;
    return fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0 ? -errno : TAKE_FD(fd);
}

static bool parse_records(Cursor *cursor, Snapshot *snapshot) {
    ThreadCopy *thread = NULL;
    while (cursor->left > 0 && !cursor->failed) {
        if (cursor_u64(cursor) == RECORD_THREAD) {
            thread = ARRAY_PUSH(snapshot->threads, snapshot->count);
            thread->number = cursor_u64(cursor);
            cursor_copy(cursor, &thread->registers, sizeof(Registers));
            continue;
        }
        if (!thread)
            return false;
        StackPiece *piece = ARRAY_PUSH(thread->pieces, thread->count);
        piece->address = cursor_u64(cursor);
        piece->late = cursor_u64(cursor);
        piece->bytes = cursor_bytes(cursor, &piece->size);
    }
    return !cursor->failed;
}

int snapshot_open(int fd, Snapshot *ret) {
    off_t size = lseek(fd, 0, SEEK_END);
    void *image = size < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (image == MAP_FAILED)
        return -errno;

    Cursor cursor = CURSOR(image, size);
    Snapshot snapshot = {.image = image, .size = size, .maps = cursor_string(&cursor)};
    if (!snapshot.maps || !parse_records(&cursor, &snapshot)) {
        snapshot_done(&snapshot);
        return -EBADMSG;
    }
    snapshot.mappings = mappings_parse(snapshot.maps);
    *ret = snapshot;
    return 0;
}

void snapshot_done(Snapshot *snapshot) {
    FOREACH(thread, snapshot->threads, snapshot->count)
        free(thread->pieces);
    free(snapshot->threads);
    mappings_done(&snapshot->mappings);
    if (snapshot->image)
        munmap(snapshot->image, snapshot->size);
    *snapshot = (Snapshot){0};
}

const StackPiece *thread_copy_read(const ThreadCopy *thread, uint64_t address, uint64_t *ret) {
    FOREACH(piece, thread->pieces, thread->count) {
        uint64_t offset = address - piece->address;
        if (offset < piece->size && piece->size - offset >= sizeof(*ret)) {
            memcpy(ret, piece->bytes + offset, sizeof(*ret));
            return piece;
        }
    }
    return NULL;
}
