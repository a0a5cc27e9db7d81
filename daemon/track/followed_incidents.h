/* Decides when an incident gets evidence and is told of: when it opens, when it is revised or grows, at reminders whose
 * interval doubles, and when it closes. Nothing here blocks. */
#pragma once

#include "diagnose/open_incidents.h"
#include "helper/pool.h"
#include "track/events.h"

typedef struct FollowedIncidents {
    const Settings *settings;
    const TrackerEvents *events;
    Pool *probes;
    sd_event_source *wake_up;       /* a timer of the owner's, armed when evidence has come */
    struct FollowedIncident *table; /* oldest first */
    unsigned reading;               /* rounds of evidence under way */
} FollowedIncidents;

void followed_incidents_note(FollowedIncidents *followed, const IncidentChange *change);
void followed_incidents_done(FollowedIncidents *followed);

/* Starts the rounds of evidence and emits the events that are due. Returns when it has to be called again at the
 * latest, or USEC_NEVER. When `stopping` it starts nothing and waits for nothing. */
usec_t followed_incidents_tell(FollowedIncidents *followed, usec_t now_mono, bool stopping);
/* For a tracker with one sample: starts a round for each of the `count` worst, and puts all in that order. */
void followed_incidents_read_worst(FollowedIncidents *followed, size_t count);
/* Those that have not closed, told of or not. */
IncidentList followed_incidents_open(const FollowedIncidents *followed);
