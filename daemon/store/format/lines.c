#include "store/format/lines.h"

#include <endian.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "store/format/parity.h"

#define CHUNK ((size_t)128 << 10)
/* A frame up to this size is handed on only after its checksum has passed. */
#define HOLD_BACK ((size_t)2 << 20)

static const char FRAME_MAGIC[] = {0x28, (char)0xb5, 0x2f, (char)0xfd};

struct Lines {
    int fd;
    size_t max_length;
    uint64_t bytes_in, bytes_out;
    bool input_ended, ended;
    Parity parity;
    DiskFaults faults;

    Buffer text;
    size_t start, scanned; /* of the next line; no newline lies between the two */
    bool skipping;         /* the rest of a line that is too long */

    ZSTD_DCtx *zstd; /* NULL for a plain file */
    Buffer input;
    size_t input_at, frame_at; /* frame_at is SIZE_MAX once the frame's start has left `input` */
    bool in_frame;
    LineKind skipped; /* why a frame was, until that has been told */
};

Lines *lines_new(int fd, size_t max_length) {
    Lines *lines = NEW(Lines);
    lines->fd = fd;
    lines->max_length = max_length;
    lines->parity = parity_find(fd);
    return lines;
}

void lines_free(Lines *lines) {
    ZSTD_freeDCtx(lines->zstd);
    buffer_done(&lines->input);
    buffer_done(&lines->text);
    free(lines);
}

uint64_t lines_position(const Lines *lines) {
    return lines->bytes_in;
}

DiskFaults lines_disk_faults(const Lines *lines) {
    return lines->faults;
}

static void drop_front(Buffer *buffer, size_t size) {
    if (size == 0)
        return;
    memmove(buffer->data, buffer->data + size, buffer->length - size);
    buffer_truncate(buffer, buffer->length - size);
}

/* A block that the disk cannot read comes as NULs, which are damage like any other. Returns a size or an error. */
static ssize_t read_past_bad_blocks(Lines *lines, char *out, size_t size) {
    ssize_t n = TEMP_FAILURE_RETRY(read(lines->fd, out, size));
    if (n >= 0 || errno != EIO)
        return n < 0 ? -errno : n;
    size = MIN(size, DISK_BLOCK - lines->bytes_in % DISK_BLOCK);
    /* Some filesystems fail a whole read for one bad block in it. */
    if ((n = read(lines->fd, out, size)) >= 0)
        return n;
    if (++lines->faults.bad_blocks > LINES_MAX_BAD_BLOCKS || lseek(lines->fd, (off_t)size, SEEK_CUR) < 0)
        return -EIO;
    memset(out, 0, size);
    return (ssize_t)size;
}

static int read_chunk(Lines *lines, Buffer *buffer) {
    size_t size = lines->parity.data_bytes ? MIN(CHUNK, lines->parity.data_bytes - lines->bytes_in) : CHUNK;
    char *data = buffer_reserve(buffer, CHUNK);
    ssize_t n = read_past_bad_blocks(lines, data, size);
    if (n < 0)
        return (int)n;
    lines->faults.mended_sectors += parity_mend(&lines->parity, lines->bytes_in, data, n);
    buffer_commit(buffer, n);
    lines->bytes_in += n;
    lines->input_ended = n == 0;
    return 0;
}

/* Keeps the current frame's bytes if they are few: a damaged frame may swallow the start of the next. */
static int read_compressed(Lines *lines) {
    if (lines->frame_at != SIZE_MAX && lines->input_at - lines->frame_at > HOLD_BACK)
        lines->frame_at = SIZE_MAX;
    size_t used = MIN(lines->frame_at, lines->input_at);
    drop_front(&lines->input, used);
    lines->input_at -= used;
    lines->frame_at = lines->frame_at == SIZE_MAX ? SIZE_MAX : 0;
    return read_chunk(lines, &lines->input);
}

static int find_next_frame(Lines *lines) {
    lines->input_at = MIN(lines->frame_at == SIZE_MAX ? lines->input_at : lines->frame_at + 1, lines->input.length);
    lines->frame_at = SIZE_MAX;
    lines->in_frame = false;
    ZSTD_DCtx_reset(lines->zstd, ZSTD_reset_session_only);
    for (;;) {
        size_t left = lines->input.length - lines->input_at;
        const char *found = memmem(lines->input.data + lines->input_at, left, FRAME_MAGIC, sizeof(FRAME_MAGIC));
        if (found || lines->input_ended) {
            lines->input_at = found ? (size_t)(found - lines->input.data) : lines->input.length;
            return 0;
        }
        lines->input_at += left - MIN(left, sizeof(FRAME_MAGIC) - 1);
        int r = read_compressed(lines);
        if (r < 0)
            return r;
    }
}

static uint64_t input_position(const Lines *lines) {
    return lines->bytes_in - (lines->input.length - lines->input_at);
}

/* A skippable frame's size is not followed: wrong, or with the frame cut short, it would swallow the next file's
 * records. It only tells whether more than the frame was passed over. */
static int pass_skippable_frame(Lines *lines, uint64_t size) {
    uint64_t end = input_position(lines) + size;
    int r = find_next_frame(lines);
    if (input_position(lines) > end)
        lines->skipped = LINE_DAMAGED;
    return r;
}

/* Leaves `in_frame` false at the end, and where there is damage to tell first. */
static int begin_frame(Lines *lines) {
    int r = 0;
    while (r == 0 && lines->skipped == LINE_NONE) {
        uint32_t header[2] = {0};
        size_t left = lines->input.length - lines->input_at;
        memcpy(header, lines->input.data + lines->input_at, MIN(sizeof(header), left));
        lines->frame_at = lines->input_at;
        if (left < sizeof(header) && !lines->input_ended) {
            r = read_compressed(lines);
        } else if ((le32toh(header[0]) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
            r = pass_skippable_frame(lines, sizeof(header) + le32toh(header[1]));
        } else {
            lines->ended = left == 0;
            lines->in_frame = left > 0;
            break;
        }
    }
    return r;
}

/* Decompresses up to the end of a frame, or about HOLD_BACK bytes. */
static int decompress(Lines *lines) {
    size_t held_from = lines->text.length;
    while (lines->text.length - held_from < HOLD_BACK) {
        int r = lines->input_at == lines->input.length && !lines->input_ended ? read_compressed(lines) : 0;
        if (r == 0 && !lines->in_frame)
            r = begin_frame(lines);
        if (r < 0 || !lines->in_frame)
            return r;

        ZSTD_inBuffer in = {lines->input.data, lines->input.length, lines->input_at};
        ZSTD_outBuffer out = {buffer_reserve(&lines->text, CHUNK), CHUNK, 0};
        size_t result = ZSTD_decompressStream(lines->zstd, &out, &in);
        lines->input_at = in.pos;
        lines->bytes_out += out.pos;
        buffer_commit(&lines->text, out.pos);
        if (lines->bytes_out > MIN(LINES_MAX_BYTES, LINES_FREE_BYTES + LINES_MAX_RATIO * lines->bytes_in))
            return -EFBIG;

        lines->in_frame = result != 0;
        bool cut_short = lines->in_frame && lines->input_ended && in.pos == in.size && out.pos == 0;
        if (ZSTD_isError(result) || cut_short) {
            ZSTD_ErrorCode code = ZSTD_getErrorCode(result);
            if (code == ZSTD_error_checksum_wrong)
                buffer_truncate(&lines->text, held_from);
            lines->skipped = code == ZSTD_error_frameParameter_windowTooLarge ? LINE_TOO_WIDE : LINE_DAMAGED;
            return find_next_frame(lines);
        }
        if (!lines->in_frame)
            break;
    }
    return 0;
}

/* A record is ASCII, so a file whose first frame is damaged still shows itself as compressed by a later one. */
static int sniff(Lines *lines) {
    while (lines->text.length < sizeof(FRAME_MAGIC) && !lines->input_ended) {
        int r = read_chunk(lines, &lines->text);
        if (r < 0)
            return r;
    }
    const Buffer *text = &lines->text;
    if (!lines->parity.data_bytes &&
        (text->data[0] == '{' || !memmem(text->data, text->length, FRAME_MAGIC, sizeof(FRAME_MAGIC)))) {
        lines->ended = lines->input_ended;
        return 0;
    }

    lines->zstd = ZSTD_createDCtx();
    if (!lines->zstd)
        return -ENOMEM;
    ZSTD_DCtx_setParameter(lines->zstd, ZSTD_d_windowLogMax, LINES_MAX_WINDOW_LOG);
    lines->input = TAKE_VALUE(lines->text, (Buffer){0});
    return 0;
}

static int fill(Lines *lines) {
    if (lines->bytes_in == 0)
        return sniff(lines);
    drop_front(&lines->text, lines->start);
    lines->scanned -= lines->start;
    lines->start = 0;
    if (lines->zstd)
        return decompress(lines);
    int r = read_chunk(lines, &lines->text);
    lines->ended = lines->input_ended;
    return r;
}

static LineKind take(Lines *lines, size_t end, LineKind kind, Line *ret) {
    *ret = (Line){.text = buffer_string(&lines->text) + lines->start, .length = end - lines->start};
    bool too_long = lines->skipping || ret->length > lines->max_length;
    lines->skipping = kind == LINE_TOO_LONG;
    lines->start = lines->scanned = end + (kind == LINE_WHOLE);
    return too_long && kind != LINE_DAMAGED && kind != LINE_TOO_WIDE ? LINE_TOO_LONG : kind;
}

int lines_next(Lines *lines, Line *ret) {
    for (;;) {
        const char *text = buffer_string(&lines->text);
        size_t length = lines->text.length;
        const char *newline = memchr(text + lines->scanned, '\n', length - lines->scanned);
        if (newline)
            return take(lines, newline - text, LINE_WHOLE, ret);
        lines->scanned = length;

        if (lines->skipped != LINE_NONE)
            return take(lines, length, TAKE_VALUE(lines->skipped, LINE_NONE), ret);
        if (length - lines->start > lines->max_length)
            return take(lines, length, LINE_TOO_LONG, ret);
        if (lines->ended)
            return lines->start < length ? take(lines, length, LINE_PARTIAL, ret) : LINE_NONE;
        int r = fill(lines);
        if (r < 0)
            return r;
    }
}
