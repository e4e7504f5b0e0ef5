/* Different spellings of one word, which should be one class or one category: "Yes", "yes" and "yes.". */
#pragma once

#include "base/logger.h"
#include "data/dictionary.h"

/* Adds to `out` the most used spelling of each word, and tells of any others. `origin` names the words. */
easgd_status spellings_merge(const dictionary *words, const char *origin, const logger *logs, dictionary *out,
                             error *err);

/* Fills an empty dictionary with what spelling_find needs to know of the words. */
easgd_status spellings_index(const dictionary *words, dictionary *index, error *err);

/* The number of the word, in this spelling or another, or -1. */
int64_t spelling_find(const dictionary *words, const dictionary *index, const char *text, size_t length);
