/* Any text that is read as a date gives finite features, and reads the same once it is written out again. */
#include "data/dates/date_survey.h"
#include "input.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    written_date date;
    date_survey seen = {0};
    date_coding coding = {.first_year = USUAL_FIRST_YEAR};
    if (!date_parse(text, size, &date))
        return 0;
    date_survey_text(&seen, &date, text, size, coding.first_year, 1);
    date_survey_settle_order(&seen, ORDER_UNKNOWN, false, &coding);
    date_survey_decide(&seen, &coding);
    double seconds, again, features[1 + 2 * DATE_CYCLES * MOST_HARMONICS];
    if (date_read(&coding, text, size, NAN, &seconds) != FLAW_NONE || isnan(seconds))
        return 0;
    for (date_cycle cycle = 0; cycle < CYCLE_DAY; cycle++)
        coding.harmonics[cycle] = MOST_HARMONICS;
    date_features(&coding, seconds, features);
    for (size_t k = 0; k < date_feature_count(&coding); k++)
        if (!isfinite(features[k]))
            abort();
    char iso[CALENDAR_TEXT_SIZE];
    calendar_text(floor(seconds), coding.clock_only, iso);
    if (date_read(&coding, iso, strlen(iso), NAN, &again) == FLAW_NONE && again != floor(seconds))
        abort();
    return 0;
}
