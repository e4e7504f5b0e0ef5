/* What a trace shows to be wrong with a run. */
#pragma once

#include "report/record.h"

/* A new array of {"kind", "text"}; empty for a healthy run. */
json_t *diagnose(const record *run);
