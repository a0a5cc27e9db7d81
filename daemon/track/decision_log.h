/* Says at the debug level why an incident opened, took tasks in, was revised or closed. */
#pragma once

#include "diagnose/open_incidents.h"

void decision_log(const IncidentChange *change, const Settings *settings);
