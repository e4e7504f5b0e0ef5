/* A command of the program. main.c reads the arguments, runs it on every rank and reports the result. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "options/settings.h"

typedef struct invocation {
    const comm *world;
    settings *options;
    const text_list *arguments; /* what is not an option or the config */
    const char *config;         /* the path of the config that was read, or NULL */
    const logger *logs;         /* notes and progress, on standard error; NULL but on rank 0 */
    json_t *result;             /* the command sets it; rank 0's is printed, also after a failure */
} invocation;

typedef struct command {
    const char *name;
    int id;               /* its FOR_ value */
    const char *summary;  /* one line */
    const char *example;  /* the first line of its help */
    const char *operands; /* such as "RUN DATA..." */
    const char *details;  /* optional lines of help under the usage */
    size_t min_arguments;
    bool takes_config;    /* a first argument that ends in .yaml or .yml is a config, which may name `data` */
    bool saves_on_signal; /* see cli/signals.h */
    bool rank_0_only;     /* runs on rank 0 alone, with a solo world */
    /* Optional. Gives outputs their default names. */
    void (*name_outputs)(settings *options);
    /* Collective. main.c agrees on err afterwards. */
    easgd_status (*run)(invocation *call, error *err);
    /* Prints the result for people, on standard output. Not called with --json or without a result. */
    void (*print)(const invocation *call);
} command;

void name_run_file(settings *options);

/* Adds to the result what `show` would find wrong with the file at `out`. */
void invocation_add_diagnosis(invocation *call);

extern const command train_command, solve_command, search_command, predict_command, import_command,
    generate_command, show_command, plot_command;
