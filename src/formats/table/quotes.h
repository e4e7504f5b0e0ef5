/* Whether the quote at the start of a cell encloses it, or is part of its text. */
#pragma once

#include "formats/table/cells.h"
#include "formats/text_cursor.h"

typedef enum quote_kind {
    QUOTE_OPENS,
    QUOTE_LITERAL,   /* between tabs or bars, whose writers often know no quoting */
    QUOTE_STRAY,     /* between other delimiters: it would swallow what are plainly rows */
    QUOTE_UNDECIDED, /* until more of the file is in memory */
} quote_kind;

/* The quote is in the record at the cursor. */
quote_kind table_judge_quote(const dialect *style, const text_cursor *at, const char *quote);
