/* Follows a boot and a shutdown, for a recorder that runs through both. kstacks-mounts.service and kstacks-up.service
 * each keep a directory in /run, their marker, while they are active. Only boot_watch_await_mounts() blocks. */
#pragma once

#include "base/loop.h"

/* kstacks.service sets it to the directory of the markers. Without it, the system counts as up for good. */
#define BOOT_MARKERS_VARIABLE "KSTACKS_MARKERS"

typedef struct BootPhase {
    bool mounted; /* the local filesystems are there, and no shutdown is about to unmount them */
    bool up;      /* the boot is over, and no shutdown has begun */
    bool overdue; /* `mounted` has been false for longer than a boot or a shutdown usually takes */
} BootPhase;

typedef struct BootWatch {
    BootPhase phase;
    const char *markers; /* NULL outside kstacks.service */
    int hold_fd;         /* while it is open, kstacks-mounts.service waits with its stop */
    usec_t overdue_mono;
    sd_event_source *inotify;
    void (*changed)(void *userdata);
    void *userdata;
} BootWatch;

/* `changed` is called later, whenever `phase` is a new one. */
void boot_watch_open(BootWatch *watch, sd_event *event, void (*changed)(void *userdata), void *userdata);
void boot_watch_close(BootWatch *watch);
/* Looks at the markers and the clock again. Call it now and then. */
void boot_watch_refresh(BootWatch *watch);
/* BLOCKS until the phase is `mounted`, and does not call `changed`. Returns false if SIGTERM came first, which the
 * caller must have blocked. */
bool boot_watch_await_mounts(BootWatch *watch);
/* Says that the recorder has no file open that is in the way of an unmount. */
void boot_watch_allow_unmount(BootWatch *watch);

/* Whether the path is on a tmpfs that is there from before the first unit until after the last. */
bool boot_path_is_always_mounted(const char *path);
