/* What is the matter with a block device, if anything. Pure. */
#pragma once

#include "diagnose/resolution.h"

/* Gives the device being resolved its administrator's name, its values and its condition. */
void judge_device(Resolution *resolution, const Reading *reading);
/* A disk's own requests may be quick, while the queue for it stands in a map above. Call it once all are judged. */
void pass_saturation_down(const Graph *graph);
