/* The edges down the block layer. Pure. */
#pragma once

#include "diagnose/resolution.h"

void resolve_disk(Resolution *resolution);
/* To the disk of a partition and the members of a map or an array. A device that is suspended is at fault. */
void resolve_lower_devices(Resolution *resolution);
