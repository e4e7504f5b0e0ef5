/* The names of months and weekdays. */
#pragma once

#include <stddef.h>

/* The number, from 1 for January or Monday, of the only one that has a name which starts with this word, in
 * either case; or 0. It takes three letters. */
int month_named(const char *word, size_t length);
int weekday_named(const char *word, size_t length);
