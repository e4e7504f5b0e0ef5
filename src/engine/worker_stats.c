/* The running median of a duration. */
#include "engine/worker_stats.h"

#include "base/memory.h"

void duration_add(duration *usual, double sample)
{
    double sorted[DURATION_SAMPLES];
    usual->samples[usual->count++ % DURATION_SAMPLES] = sample;
    size_t count = MIN(usual->count, DURATION_SAMPLES);
    for (size_t i = 0; i < count; i++) {
        size_t place = i;
        for (; place > 0 && sorted[place - 1] > usual->samples[i]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = usual->samples[i];
    }
    usual->seconds = sorted[(count - 1) / 2];
}
