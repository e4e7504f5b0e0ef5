/* Which columns of a table hold identifiers, and which of a category's values become its levels. */
#pragma once

#include "formats/source.h"

/* Whether a column with about `distinct` values holds identifiers that are worth a code each. `named` is the
 * table's answer to table_names_identifiers. */
bool levels_identify(const reading *rules, size_t column, bool named, const tally *seen, double distinct);

/* Whether the scan had too little room for the words of a column that may be a category. */
bool levels_need_room(const reading *rules, size_t column, bool named, const tally *seen);

/* Gives a category its levels. Those that are rare are left to its last code. */
easgd_status levels_take(reading *rules, size_t index, const tally *seen, error *err);
