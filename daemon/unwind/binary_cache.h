/* The files that the unwinder's helper has been handed, kept for every process that maps them, within a bound.
 * It can BLOCK or crash as binary.h says, so it notes which file it is about to read, for the caller to blame. */
#pragma once

#include "unwind/code_files.h"
#include "unwind/tables.h"

typedef struct Library Library;

typedef struct Module {
    FileKey key;
    Binary *binary; /* NULL if the file is no ELF file of this machine */
    Binary *debug;
    bool debug_searched;
    Tables *tables; /* see module_tables() */

    Buffer jit_text;
    Symbols jit_symbols;
    usec_t loaded_mono;
} Module;

/* `reading` is written before each use of a file. With `lasting`, only the bound makes it let go of one. */
NEVER_NULL Library *library_new(FileKey *reading, bool lasting);
void library_free(Library *library);

/* Starts a job, for which all that library_find() returns stays valid: lets go of old files and takes those that wait
 * in the mailbox. */
void library_refresh(Library *library, int mailbox_fd, usec_t now_mono);
usec_t library_now(const Library *library);
/* Takes the files of one message. */
void library_add(Library *library, const FileKey *key, int *fds, size_t fd_count);

/* By the key of a binary or of a JIT's map. */
Module *library_find(Library *library, const FileKey *key);
/* This process's own vDSO, which is that of every 64-bit process. */
NEVER_NULL Module *library_vdso(Library *library);
/* Notes that the module's binary, debug file or map is read next. */
void library_reading(Library *library, const Module *module, FileRole role);

NEVER_NULL Tables *module_tables(Module *module);
