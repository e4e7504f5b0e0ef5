/* A table's columns of dates: finding them in a scan, settling how they are read, and saying so. */
#pragma once

#include "formats/table/columns.h"

/* Once the first table's columns have their roles: sets what the scan is to look for in each. */
easgd_status table_watch_dates(const char *path, reading *rules, error *err);

/* Adds a cell that comes so many times to the survey in the column's tally. */
void table_survey_date(const reading *rules, size_t column, const cell *item, int64_t uses, tally *seen,
                       error *err);

/* Whether that can yet make a difference for a number. */
bool table_surveys_numbers(const reading *rules, size_t column, const tally *seen);

/* For a schema that is being decided. */
bool table_holds_dates(const reading *rules, size_t column, const tally *seen);

/* Settles the order of day and month in the columns of dates and, unless the schema is known, their features.
 * Sets *again to have the scan repeated. */
easgd_status table_decide_dates(reading *rules, const scan_result *found, bool *again, error *err);

/* Whether a column of numbers, whose name says nothing of dates, could be a spreadsheet's days of this
 * century. */
bool table_may_hold_serials(const reading *rules, size_t column, const tally *seen);

/* False if there is nothing to say. */
bool table_tell_dates(const logger *logs, const reading *rules, const schema_column *column,
                      const tally *seen);
