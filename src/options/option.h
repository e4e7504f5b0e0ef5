/* A row of the option table, and the types of its values. */
#pragma once

#include "base/text.h"

/* Who takes an option. */
enum {
    FOR_TRAIN = 1 << 0,
    FOR_SOLVE = 1 << 1,
    FOR_SEARCH = 1 << 2,
    FOR_PREDICT = 1 << 3,
    FOR_IMPORT = 1 << 4,
    FOR_GENERATE = 1 << 5,
    FOR_SHOW = 1 << 6,
    FOR_PLOT = 1 << 7,
    FOR_LIBRARY = 1 << 8,
    FOR_ALL = (1 << 9) - 1,
    FOR_FITTING = FOR_TRAIN | FOR_SEARCH | FOR_LIBRARY,
    FOR_READERS = FOR_TRAIN | FOR_SOLVE | FOR_SEARCH | FOR_PREDICT | FOR_IMPORT | FOR_SHOW,
};

enum { OPTION_TEXT_SIZE = 4096, OPTION_CHOICE_SIZE = 32, OPTION_LIST_SIZE = 64 };

typedef struct count_list {
    size_t count;
    int64_t items[OPTION_LIST_SIZE];
} count_list;

/* A kind of option, and the type of its field. Paths in a config are relative to the config. */
typedef enum option_kind {
    OPTION_FLAG,
    OPTION_COUNT,
    OPTION_REAL,
    OPTION_CHOICE,
    OPTION_TEXT,
    OPTION_PATH,
    OPTION_COUNTS, /* written 256,128 */
    OPTION_TEXTS,  /* may repeat */
    OPTION_PATHS,  /* may repeat */
} option_kind;
typedef bool field_FLAG;
typedef int64_t field_COUNT;
typedef double field_REAL;
typedef char field_CHOICE[OPTION_CHOICE_SIZE];
typedef char field_TEXT[OPTION_TEXT_SIZE];
typedef char field_PATH[OPTION_TEXT_SIZE];
typedef count_list field_COUNTS;
typedef text_list field_TEXTS;
typedef text_list field_PATHS;

typedef struct option_row {
    const char *field;
    const char *name; /* only where it is not the field's name: rows of different commands may share one */
    option_kind kind;
    size_t offset;
    int commands;
    const char *value;     /* placeholder in the help; for a choice, the choices as a|b|c */
    const char *range;     /* an interval such as "(0,1]"; without one, any finite number */
    const char *preset;    /* the default, as a user would type it */
    const char *automatic; /* or how the default is chosen, for the help; the value "auto" asks for it */
    const char *implied;   /* the value in stored settings that are older than the option, if it has one */
    const char *help;
    bool common;         /* shown on the first screen of --help */
    bool binding;        /* a resumed run must keep its value */
    bool momentary;      /* belongs to one invocation: a resumed run does not inherit it */
    bool single_as_text; /* a list of one is stored as that text, as format 1 has it */
    bool keyed;          /* its texts are NAME=VALUES, which a config may write as a mapping */
} option_row;

extern const option_row option_rows[];
extern const size_t option_row_count;

/* The command's row for a key, or NULL with err set. */
const option_row *option_find(int command, const char *key, error *err);

/* The row's name in stored settings. */
static inline const char *option_key(const option_row *row) { return row->name ? row->name : row->field; }

/* The row's name as a flag, with dashes. Returns out. */
const char *option_name(const option_row *row, char out[OPTION_CHOICE_SIZE]);
