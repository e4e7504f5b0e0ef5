/* What a scan made of its runs, kept in memory that a host's ranks share, so that a read need not parse them
 * again. A field is kept as its number, or as its place in the scan's memo. Once the schema is known, each
 * memo becomes a list of values. Any run may be absent or of no use, and is then read from the text. */
#pragma once

#include "comm/host_memory.h"
#include "data/codes/packed_numbers.h"
#include "formats/table/rows.h"

/* Places are offsets in the shared memory, and 0 is none. */
typedef struct kept_run {
    int64_t offset, end, lines; /* in the file */
    size_t rows, columns;       /* so many kept_column follow it */
    size_t next;                /* in the same chunk */
    size_t lists;               /* for each of the file's columns, the place of its memo's values */
} kept_run;

/* It is followed by a number for each row if it has any; then the other fields' places in the memo; then, if
 * it has numbers, the rows of those fields as uint16_t. Each part is padded to 8 bytes. */
typedef struct kept_column {
    _Alignas(8) uint32_t column, size; /* the file's; and the bytes up to the next, with its own */
    packed_form form;
    bool has_numbers;
    bool incomplete; /* the memo lacks some field */
    uint8_t word_size;
    uint16_t words;
} kept_column;

typedef struct kept_runs {
    host_memory memory;       /* the place of each chunk's first run, and then a part for each rank */
    size_t start, used, end;  /* of this rank's part */
    size_t mapped;            /* up to here its pages are there */
    size_t lists;             /* of the scan that is under way */
    kept_run *run, *last_run; /* that is being written, or NULL; and that was last kept */
    size_t run_slot, run_end;
    struct kept_chunk {
        size_t slot, run;
    } * chunks;
    size_t chunk_count, chunk_capacity;
    struct kept_memo {
        const column_map *map;
        size_t column, values;
        dictionary fields;
        const dialect *style;
    } * memos;
    size_t memo_count, memo_capacity;
    date_memo *days; /* for each of the schema's columns */
    size_t day_count;
} kept_runs;

/* Collective over the host. Sets rules->kept, unless no source is a table in text or there is no memory for
 * it. */
void kept_runs_create(const comm *host, source *sources, size_t count, reading *rules);

/* These three allow NULL. The first forgets all, for another scan. The second comes when the schema and the
 * classes are final; no rank may read until all have called it. */
void kept_runs_restart(kept_runs *kept);
void kept_runs_settle(kept_runs *kept, const reading *rules, error *err);
void kept_runs_free(kept_runs *kept);

/* In a scan. A run that is started is kept when it is finished, unless it was dropped or did not fit. The
 * functions for its columns do nothing then. */
void kept_run_start(kept_runs *kept, size_t slot, size_t lines, size_t columns);
void kept_run_finish(kept_runs *kept, int64_t offset, int64_t end, size_t rows, error *err);

/* Starts a column, with its numbers unless those are NULL. They lie within the extent, or are NaN. */
kept_column *kept_run_add(kept_runs *kept, size_t column, size_t rows, const double *numbers,
                          number_extent extent);

/* Ends it with the other fields' places in a memo of that size, where -1 is none; and if it has numbers,
 * their rows. */
void kept_run_add_words(kept_runs *kept, kept_column *last, size_t count, const int32_t *words,
                        size_t memo_size, const double *rows);

/* After the scan of a file: takes over the fields of each column's memo, the last column's last. */
void kept_runs_take_memo(kept_runs *kept, const column_map *map, const dialect *style, size_t column,
                         dictionary *fields, error *err);

/* In a read. Each gives NULL if there is none. */
const kept_run *kept_runs_first(const kept_runs *kept, size_t slot);
const kept_run *kept_runs_next(const kept_runs *kept, const kept_run *run);

/* Appends the run's rows. False, with none appended, if it takes the text to read or to refuse them. */
bool kept_run_read(kept_runs *kept, const kept_run *run, const column_map *map, const reading *rules,
                   row_buffer *out);
