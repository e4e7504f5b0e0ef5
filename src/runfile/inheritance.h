/* How a resumed run's settings come from the saved ones and those given now. */
#pragma once

#include "comm/comm.h"
#include "options/settings.h"
#include "runfile/saved.h"

/* Starts zeroed. */
typedef struct inheritance {
    json_t *given;  /* the names of the options that the user gave, over all resumes */
    json_t *stored; /* the saved settings, with what they imply for options that are newer; or NULL */
    bool extended;  /* a finished run is given a greater length now */
    error change;   /* on rank 0: the refusal of a given option that differs from the finished run's */
} inheritance;

/* Collective, and agrees on err. Only rank 0 has the saved run's content. */
easgd_status inheritance_apply(const comm *world, const saved_run *saved, settings *s, inheritance *out,
                               error *err);

bool inheritance_given(const inheritance *from, const char *option);
