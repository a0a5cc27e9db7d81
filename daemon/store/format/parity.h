/* The parity at the end of a rotated file, with which a reader undoes a bad byte or a bad disk block. zstd skips it.
 * docs/log-format.md has the layout. These BLOCK on the file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PARITY_SECTOR 512
#define DISK_BLOCK 4096

typedef struct Parity {
    int fd;
    uint64_t data_bytes; /* of the file before its parity; 0 if it has none */
} Parity;

/* What parity_append() adds to so much data. Pure. */
uint64_t parity_size(uint64_t data_bytes);
/* Takes a file of `data_bytes` that is open for reading and appending. Returns 0 or a negative errno. */
int parity_append(int fd, uint64_t data_bytes);

/* The descriptor stays the caller's, and keeps its position. */
Parity parity_find(int fd);
/* Repairs what it can in `data`, which was read at `offset`. Returns the number of sectors that it changed. */
size_t parity_mend(const Parity *parity, uint64_t offset, char *data, size_t size);
