/* The settings that the option table fills: from flags, a config, easgd_set or a stored run. */
#pragma once

#include "base/element.h"
#include "options/option.h"
#include <jansson.h>

/* One flag per option, in the table's order. */
typedef struct option_flags {
#define OPTION(field, ...) bool field;
#include "options/table.def"
#undef OPTION
} option_flags;

/* A plain copy is a valid view that shares the original's lists: change its numbers, and do not free it. */
typedef struct settings {
    int command;        /* one FOR_ value */
    option_flags given; /* set by the user */
    option_flags reset; /* the user asked for "auto" */
    option_flags has;   /* has a value: given, preset, inherited from a checkpoint, or chosen */
#define OPTION(field, kind, ...) field_##kind field;
#include "options/table.def"
#undef OPTION
} settings;

/* Choose a value, unless the option has one. */
#define CHOOSE(s, field, value)                                                                              \
    ((s)->has.field ? (void)0 : (void)((s)->field = (value), (s)->has.field = true))
#define CHOOSE_TEXT(s, field, text) settings_choose_text((s)->field, sizeof(s)->field, &(s)->has.field, text)
void settings_choose_text(char *field, size_t size, bool *has, const char *text);

/* Fills in the presets. */
void settings_start(settings *s, int command);
void settings_free(settings *s);

/* Sets an option as the user's. '-' and '_' are the same in a key. An unknown key is an error that suggests
 * the nearest one. A repeatable option grows. */
easgd_status settings_set(settings *s, const char *key, const char *value, error *err);

bool settings_given(const settings *s, const option_row *row);

/* Whether the user gave the option a value, or "auto". */
bool settings_mentioned(const settings *s, const option_row *row);

/* Every option of the command that has a value, or only those given, by name with underscores. */
json_t *settings_to_json(const settings *s, bool only_given);

/* Sets each member of the object as the user's. */
easgd_status settings_set_json(settings *s, json_t *values, error *err);

/* Takes from a stored run the values that the user has not given, and refuses a change to a binding one.
 * Implied values are added to `stored`. */
easgd_status settings_inherit(settings *s, json_t *stored, error *err);

/* The float type that `precision` names. */
element_type settings_precision(const settings *s);
