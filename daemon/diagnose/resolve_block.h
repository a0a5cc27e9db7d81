/* The edges down the block layer. Pure. */
#pragma once

#include "diagnose/resolution.h"

void resolve_disk(Resolution *resolution);
/* Judges the device, and leads to the disk of a partition and to the members of a map or an array. */
void resolve_lower_devices(Resolution *resolution);
/* From a loop device. */
void resolve_backing_file(Resolution *resolution);

/* Whether the device being resolved has a name that starts like this, and has had work of late. */
bool is_working_device(const Resolution *resolution, const char *prefix);
