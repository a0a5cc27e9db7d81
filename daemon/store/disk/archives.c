#include "store/disk/archives.h"

#include <fcntl.h>
#include <zstd.h>

#include "base/file.h"
#include "base/text.h"
#include "store/disk/log_tail.h"

#define TEMPORARY ".tmp"
/* Damage costs the whole frame that it touches. Smaller frames would lose less, but compress much worse. */
#define FRAME_BYTES ((size_t)64 * 1024)
/* A frame is flushed in blocks of this size, so that one that is cut short can be read up to its last whole block. */
#define BLOCK_BYTES ((size_t)4 * 1024)
#define FRAMES_PER_STEP 4
#define LEVEL 3
#define TABLE_LOG 15 /* keeps the compressor under 1 MiB */

struct Compression {
    LogName source;
    char *temporary;
    int input, output;
    uint64_t input_bytes, offset, output_bytes;
    ZSTD_CCtx *context;
};

static LogName compressed_name(LogName name) {
    name.compressed = true;
    return name;
}

static void compression_end(Archives *archives) {
    AUTO(free) Compression *compression = TAKE_PTR(archives->compression);
    if (!compression)
        return;
    if (compression->temporary)
        unlinkat(dirfd(archives->folder), compression->temporary, 0);
    archives->bytes -= compression->output_bytes;
    close_cleanup(&compression->input);
    close_cleanup(&compression->output);
    ZSTD_freeCCtx(compression->context);
    free(compression->temporary);
}

void archives_done(Archives *archives) {
    compression_end(archives);
    free(archives->items);
    *archives = (Archives){0};
}

static bool is_compressing(const Archives *archives, const LogName *name) {
    return archives->compression && log_name_compare(&archives->compression->source, name) == 0;
}

/* A file that cannot be deleted counts as foreign until the next scan. */
static void delete_archive(Archives *archives, size_t index) {
    Archive *archive = &archives->items[index];
    if (is_compressing(archives, &archive->name))
        compression_end(archives);
    if (unlinkat(dirfd(archives->folder), log_name_format(&archive->name).text, 0) < 0 && errno != ENOENT)
        archives->foreign_bytes += archive->bytes;
    archives->bytes -= archive->bytes;
    memmove(archive, archive + 1, (--archives->count - index) * sizeof(*archive));
}

static void sort(Archives *archives) {
    if (archives->count > 1)
        qsort(archives->items, archives->count, sizeof(Archive), log_name_compare);
}

static bool is_temporary(const char *text) {
    if (!endswith(text, ".zst" TEMPORARY))
        return false;
    AUTO(free) char *stem = xstrndup(text, strlen(text) - strlen(TEMPORARY));
    LogName name;
    return log_name_parse(stem, &name) == 0;
}

static void scan_file(Archives *archives, const char *text) {
    struct stat info;
    LogName name;
    if (fstatat(dirfd(archives->folder), text, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(info.st_mode))
        return;
    if (is_temporary(text)) {
        if (!archives->compression || !streq(archives->compression->temporary, text))
            unlinkat(dirfd(archives->folder), text, 0);
    } else if (log_name_parse(text, &name) < 0) {
        archives->foreign_bytes += info.st_size;
    } else if (name.rotated) {
        *ARRAY_PUSH(archives->items, archives->count) = (Archive){name, info.st_size, (info.st_mtime + 1) * SEC};
        archives->bytes += info.st_size;
    }
}

void archives_scan(Archives *archives) {
    archives->count = archives->foreign_bytes = 0;
    archives->bytes = archives->compression ? archives->compression->output_bytes : 0;
    archives->compression_failed = false;
    rewinddir(archives->folder);
    for (struct dirent *entry; (entry = readdir(archives->folder));)
        scan_file(archives, entry->d_name);
    sort(archives);

    /* A compressed file gets its name only when it is whole, so its source can go. */
    for (size_t i = archives->count; i-- > 1;) {
        LogName twin = compressed_name(archives->items[i].name);
        if (log_name_compare(&twin, &archives->items[i - 1].name) == 0)
            delete_archive(archives, i);
    }
}

static bool is_taken(int dir_fd, LogName name) {
    struct stat info;
    return fstatat(dir_fd, log_name_format(&name).text, &info, AT_SYMLINK_NOFOLLOW) == 0;
}

int archives_add(Archives *archives, LogKind kind, usec_t start, usec_t end, uint64_t bytes) {
    int dir_fd = dirfd(archives->folder);
    LogName name = {kind, .rotated = true, .start = start / MSEC * MSEC, .end = roundup(end, MSEC)};
    while (is_taken(dir_fd, name) || is_taken(dir_fd, compressed_name(name)))
        name.end += MSEC;
    if (renameat(dir_fd, log_name_format(&(LogName){.kind = kind}).text, dir_fd, log_name_format(&name).text) < 0)
        return -errno;
    *ARRAY_PUSH(archives->items, archives->count) = (Archive){name, bytes, name.end};
    archives->bytes += bytes;
    sort(archives);
    return 0;
}

const Archive *archives_newest_plain(const Archives *archives, LogKind kind) {
    for (size_t i = archives->count; i-- > 0;)
        if (archives->items[i].name.kind == kind && !archives->items[i].name.compressed)
            return &archives->items[i];
    return NULL;
}

/* Returns the archive that is being compressed, or else the oldest uncompressed one, or NULL. */
static Archive *next_to_compress(const Archives *archives) {
    FOREACH(archive, archives->items, archives->count)
        if (archives->compression ? is_compressing(archives, &archive->name) : !archive->name.compressed)
            return archive;
    return NULL;
}

bool archives_want_compression(const Archives *archives) {
    return archives->compression || (!archives->compression_failed && next_to_compress(archives));
}

static int compression_begin(Archives *archives, const Archive *archive) {
    int dir_fd = dirfd(archives->folder);
    Compression *compression = archives->compression = NEW(Compression);
    *compression = (Compression){.source = archive->name, .output = -1, .context = ZSTD_createCCtx()};
    struct stat info;
    compression->input = folder_open_file(dir_fd, log_name_format(&archive->name).text, O_RDWR, &info);
    if (compression->input < 0 || !compression->context)
        return -EIO;
    compression->input_bytes = info.st_size;
    if (info.st_nlink == 1 && log_tail_trim(compression->input, &compression->input_bytes) < 0)
        return -EIO;

    ZSTD_CCtx_setParameter(compression->context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(compression->context, ZSTD_c_hashLog, TABLE_LOG);
    ZSTD_CCtx_setParameter(compression->context, ZSTD_c_chainLog, TABLE_LOG);
    ZSTD_CCtx_setParameter(compression->context, ZSTD_c_checksumFlag, 1);

    LogName target = compressed_name(archive->name);
    AUTO(free) char *temporary = xasprintf("%s" TEMPORARY, log_name_format(&target).text);
    if ((compression->output = folder_create_file(dir_fd, temporary, archives->group)) < 0)
        return compression->output;
    compression->temporary = TAKE_PTR(temporary);
    return 0;
}

/* A frame holds whole lines and can be read by itself, so damage costs one frame and not the rest. */
static int compress_frame(Archives *archives) {
    Compression *compression = archives->compression;
    size_t size = MIN(compression->input_bytes - compression->offset, FRAME_BYTES);
    size_t room = (size / BLOCK_BYTES + 1) * ZSTD_compressBound(BLOCK_BYTES);
    AUTO(free) char *plain = xreallocarray(NULL, size + 1, 1), *packed = xreallocarray(NULL, room, 1);
    if (read_exactly(compression->input, compression->offset, plain, size) < 0)
        return -EIO;
    const char *newline = memrchr(plain, '\n', size);
    size = newline ? (size_t)(newline + 1 - plain) : size;
    compression->offset += size;

    ZSTD_inBuffer in = {.src = plain};
    ZSTD_outBuffer out = {.dst = packed, .size = room};
    ZSTD_CCtx_setPledgedSrcSize(compression->context, size);
    do {
        in.size = MIN(in.pos + BLOCK_BYTES, size);
        if (ZSTD_compressStream2(compression->context, &out, &in, in.size < size ? ZSTD_e_flush : ZSTD_e_end) != 0)
            return -EIO;
    } while (in.pos < size);
    compression->output_bytes += out.pos;
    archives->bytes += out.pos;
    return write_all(compression->output, packed, out.pos);
}

static int compression_step(Archives *archives) {
    const Compression *compression = archives->compression;
    int r, frames = 0;
    do
        r = compress_frame(archives);
    while (r == 0 && ++frames < FRAMES_PER_STEP && compression->offset < compression->input_bytes);
    return r;
}

/* The output is synced and renamed before the source is deleted, so a power cut leaves at least one whole copy. */
static int compression_finish(Archives *archives, Archive *archive) {
    Compression *compression = archives->compression;
    int dir_fd = dirfd(archives->folder);
    LogName target = compressed_name(archive->name);
    if (fsync(compression->output) < 0 ||
        renameat(dir_fd, compression->temporary, dir_fd, log_name_format(&target).text) < 0)
        return -errno;
    fsync(dir_fd);
    unlinkat(dir_fd, log_name_format(&archive->name).text, 0);
    archives->bytes -= archive->bytes;
    archive->name = target;
    archive->bytes = TAKE_VALUE(compression->output_bytes, 0);
    compression_end(archives);
    return 0;
}

void archives_compress(Archives *archives) {
    Archive *archive = next_to_compress(archives);
    int r = archive ? 0 : -ENOENT;
    if (r == 0 && !archives->compression)
        r = compression_begin(archives, archive);
    if (r == 0)
        r = compression_step(archives);
    if (r == 0 && archives->compression->offset == archives->compression->input_bytes)
        r = compression_finish(archives, archive);
    if (r < 0) {
        compression_end(archives);
        archives->compression_failed = true;
    }
}

void archives_expire(Archives *archives, usec_t before) {
    for (size_t i = archives->count; i-- > 0;)
        if (MIN(archives->items[i].name.end, archives->items[i].modified) < before)
            delete_archive(archives, i);
}

bool archives_shrink(Archives *archives, uint64_t target_bytes, uint64_t incident_bytes) {
    for (size_t i = 0; i < archives->count && archives->bytes > target_bytes;)
        if (archives->items[i].name.kind != LOG_INCIDENTS)
            delete_archive(archives, i);
        else
            i++;
    while (archives->count > 0 && archives->bytes > MAX(target_bytes, incident_bytes))
        delete_archive(archives, 0);
    return archives->bytes <= target_bytes;
}
