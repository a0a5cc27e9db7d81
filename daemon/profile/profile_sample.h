/* One sample of one thread, as `kstacks profile` writes it. Pure. */
#pragma once

#include "model/task.h"
#include "present/folded.h"

typedef struct EventName {
    int32_t number;
    char *text; /* stands in for "event#=NUMBER" */
} EventName;

typedef struct EventNames {
    EventName *items;
    size_t count;
} EventNames;

/* Takes the rules of an eventsname.sed, and skips all other lines. */
EventNames event_names_parse(const char *text);
void event_names_done(EventNames *names);
#define event_names_done_cleanup event_names_done
/* "event#=146 (Oracle state)", or for event 0 "On CPU (Oracle state)". */
NEVER_NULL char *oracle_state_line(const EventNames *names, int32_t event);

typedef struct ProfileSample {
    const Task *task;
    bool kernel, user;  /* which stacks to show */
    const char *oracle; /* the line, or NULL */
} ProfileSample;

/* The text that FlameGraph's stackcollapse-stap.pl reads. */
void present_profile_sample(const ProfileSample *sample, Buffer *out);
/* The same frames, from the root. */
void fold_profile_sample(const ProfileSample *sample, FoldedPath *path);
