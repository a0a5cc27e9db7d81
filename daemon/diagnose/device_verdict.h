/* What is the matter with a block device, if anything. Pure. */
#pragma once

#include "diagnose/resolution.h"

/* Gives the device being resolved its administrator's name, its values and its condition. */
void judge_device(Resolution *resolution, const Reading *reading);
