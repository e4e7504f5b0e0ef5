/* The files of a dataset, opened and scanned: one schema, and one list of chunks that any rank can read. */
#pragma once

#include "comm/comm.h"
#include "formats/source.h"
#include <pthread.h>

typedef struct dataset_index_request {
    const text_list *paths;
    const text_list *label_paths; /* optional: one for each file */
    const schema *known;          /* optional */
    label_kind labels;

    bool host_local;   /* each host has files of its own, and lists only their chunks */
    bool lone_files;   /* look for no label files by name, and pair none */
    size_t span_bytes; /* the rows to be mixed at a time, which chunks must be small beside */
    size_t span_limit; /* what a span may grow to, so that large storage chunks need not be cut */
} dataset_index_request;

/* Start one zeroed, but for the options, logs, need, exact, vector and memory of its rules. */
typedef struct dataset_index {
    reading rules;
    source *sources;
    size_t source_count;
    chunk *chunks;
    size_t chunk_count;
    int64_t *chunk_starts; /* chunk_count + 1: the number of each chunk's first row among all rows */
    int64_t rows, entries; /* of sparse rows, at least as many as there are */
    element_type type;
    bool labelled;
    size_t span_bytes;       /* as settled */
    bool storage_chunks_cut; /* so that a read in random order unpacks each several times */

    row_packing *packing; /* how a table's rows could be packed, if they are only copied; or NULL */
    bool packed;          /* so that they are read as records */
    row_buffer unpacked;  /* the last chunk before that */

    pthread_mutex_t lock; /* around a read */
    source *awake;        /* the one source that may have files open */
} dataset_index;

/* Collective, and agrees on err. `host` is the ranks of `world` on this host. Close the index either way.
 */
easgd_status dataset_index_open(const comm *world, const comm *host, const dataset_index_request *request,
                                dataset_index *files, error *err);

/* The same for a host-local request. Rank 0's host needs no files: it then has no rows. */
easgd_status dataset_index_open_hosts(const comm *world, const comm *host,
                                      const dataset_index_request *request, dataset_index *files, error *err);
void dataset_index_close(dataset_index *files);

/* Closes the files once their rows are in memory, and keeps what is known of them. */
void dataset_index_release(dataset_index *files);

/* Has its rows read as the records of its `packing`. Call it before any read. */
void dataset_index_pack(dataset_index *files);

/* An empty buffer for its rows. */
row_buffer dataset_index_buffer(const dataset_index *files);

/* The mean size of a row in such a buffer, before any packing. */
size_t dataset_index_row_bytes(const dataset_index *files);

/* The chunk that holds a row. */
size_t dataset_index_find(const dataset_index *files, int64_t row);

/* Says which rows this rank will read, for the formats that must gather them first. */
void dataset_index_expect(dataset_index *files, int64_t first, int64_t end);

/* Appends the rows of a chunk. Threads take turns. */
easgd_status dataset_index_read(dataset_index *files, size_t index, row_buffer *out, error *err);

/* The steps of dataset_index_open that have files of their own. The first is collective over the host and the
 * second over the world; neither need leave err agreed. */
easgd_status dataset_index_open_sources(const comm *host, const dataset_index_request *request,
                                        dataset_index *files, error *err);
easgd_status dataset_index_scan(const comm *world, dataset_index *files, scan_result *found, error *err);
easgd_status dataset_index_check_options(const dataset_index_request *request, const dataset_index *files,
                                         error *err);
easgd_status dataset_index_check_targets(const reading *rules, error *err);
void scan_result_free(scan_result *found, size_t columns);

/* After the scan. The first is collective over the world; none agrees on err. The last tells of labels that a
 * known schema has no place for. */
easgd_status dataset_index_settle_axes(const comm *world, dataset_index *files, error *err);
easgd_status dataset_index_settle_labels(dataset_index *files, const scan_result *found, label_kind wanted,
                                         error *err);
void dataset_index_tell_unseen(const dataset_index *files, const tally *seen, error *err);

/* Tells of the weights and, unless the schema was known, of the labels. */
void dataset_index_tell_labels(const schema *data_schema, bool known, const logger *logs);

/* comm_agree, for a failure that is this rank's own: under a host-local request, it names the host. */
easgd_status dataset_index_agree(const comm *world, const dataset_index_request *request, error *err);

/* Collective, for a host-local request; the last two leave err to be agreed. The first adds up what the hosts
 * found, apart from their chunks. The others compare the hosts before the scans, and at the end. */
void dataset_index_join_hosts(const comm *world, const comm *host, size_t columns, scan_result *found,
                              error *err);
easgd_status dataset_index_match_columns(const comm *world, const dataset_index *files, error *err);
easgd_status dataset_index_match_labels(const comm *world, const dataset_index *files, error *err);

/* Reads the vector in a file of any format as an array, which may be coded or have several columns. A binary
 * file's array stays on disk, where `path` and `scratch` must outlive it. */
easgd_status dataset_index_open_vector(const char *path, const reading *outer, spool *scratch, array *out,
                                       error *err);
