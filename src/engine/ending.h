/* The ways that a run ends: why it stopped is kept apart from whether it failed. */
#pragma once

#include "engine/run.h"

typedef struct ending_kind {
    const char *reason, *status;
    bool early; /* a rule finished it before its planned end, with the ledger's kept center as the result */
    bool resumable; /* it leaves a checkpoint */
} ending_kind;

/* Indexed by `ending`. */
extern const ending_kind endings[];

/* END_NONE for NULL or an unknown reason. */
ending ending_named(const char *reason);

ending ending_of_failure(const error *err);
