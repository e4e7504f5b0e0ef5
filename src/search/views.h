/* The data of a search of options. It is loaded once for each way in which the trials read it, such as with
 * categories as codes and as indicators, and all ranks of a host share each such view. */
#pragma once

#include "search/config.h"
#include "train/problem.h"

typedef struct data_view {
    settings options; /* under which it was read */
    problem *rows;    /* NULL if it cannot be read so */
    error failure;
} data_view;

/* Starts zeroed. */
typedef struct data_views {
    data_view *items[MOST_COMBINATIONS];
    size_t count;
    const data_view *of_combination[MOST_COMBINATIONS];
    const problem *first; /* that could be read; the others have its rows and its kind of label */
} data_views;

/* Collective, and agrees on err. Fails only if there is no view at all. Where the trials' models would read
 * or scale the labels in different ways, it adds one way to the shared options. */
easgd_status views_open(const comm *world, search_config *config, const text_list *paths, const logger *logs,
                        data_views *out, error *err);
void views_close(data_views *views);

static inline const data_view *view_of(const data_views *views, size_t combination)
{
    return views->of_combination[combination - 1];
}

/* A new object that stands for the contents of the data. */
json_t *views_identity(const data_views *views);
