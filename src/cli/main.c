/* The program: picks the command, runs it on every rank, and reports once. */
#include "base/json_text.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/outputs.h"
#include "cli/signals.h"
#include "comm/launch.h"
#include "formats/hdf5/library.h"
#include "kernel/blas.h"
#include "kernel/variant.h"
#include "report/wording.h"
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const command *const commands[] = {&train_command,   &solve_command,  &search_command,
                                   &predict_command, &import_command, &generate_command,
                                   &show_command,    &plot_command,   NULL};

static int exit_status(easgd_status status)
{
    switch (status) {
    case EASGD_OK:
        return 0;
    case EASGD_ERR_INPUT:
        return 2;
    case EASGD_ERR_DIVERGED:
        return 3;
    case EASGD_STOPPED:
        return 75;
    default:
        return 1;
    }
}

static const command *find_command(const char *name, error *err)
{
    const command *nearest = commands[0];
    for (const command *const *each = commands; *each; each++)
        if (text_distance(name, (*each)->name) < text_distance(name, nearest->name))
            nearest = *each;
    if (strcmp(name, nearest->name) == 0)
        return nearest;
    if (text_distance(name, nearest->name) <= 2)
        fail(err, EASGD_ERR_INPUT, "unknown command '%s'; did you mean '%s'?", name, nearest->name);
    fail(err, EASGD_ERR_INPUT, "unknown command '%.60s'; easgd --help lists them", name);
    return NULL;
}

static void print_result(const command *which, const invocation *call, const error *err)
{
    if (!call->options->json) {
        if (call->result && which->print)
            which->print(call);
        return;
    }
    json_t *result = call->result ? json_incref(call->result) : json_object();
    if (failed(err)) {
        json_object_set_new(result, "message", printable("%s", err->message));
        if (!json_object_get(result, "status"))
            json_object_set_new(result, "status", json_string("failed"));
    }
    json_print(result, stdout);
    putchar('\n');
    json_decref(result);
}

static void prepare_to_run(const command *which, const invocation *call, error *err)
{
    if (launch_separate_tasks() > 1)
        log_note(call->logs, "Running alone, as one of %d separate tasks; srun --mpi=pmix easgd joins them",
                 launch_separate_tasks());
    if (which->id & (FOR_TRAIN | FOR_SOLVE | FOR_SEARCH | FOR_PREDICT))
        blas_reserve_workspace(err);
}

/* Collective. */
static void run_command(const command *which, const comm *world, int count, char **words, error *err)
{
    settings options;
    text_list operands = {0};
    char *config = NULL;
    help_wanted help = HELP_NONE;
    console screen;
    logger logs = console_logger(&screen);
    bool speaks = launch_rank() == 0;
    settings_start(&options, which->id);
    if (!failed(err) && isa_check_environment(err) == EASGD_OK)
        arguments_read(which, count, words, &options, &operands, &config, &help, err);
    invocation call = {.world = world,
                       .options = &options,
                       .arguments = &operands,
                       .config = config,
                       .logs = speaks && !options.quiet ? &logs : NULL};
    if (which->name_outputs)
        which->name_outputs(&options);
    if (!failed(err) && help == HELP_NONE && speaks)
        outputs_check(&call, err);
    if (!failed(err) && help == HELP_NONE)
        prepare_to_run(which, &call, err);
    if (comm_agree(world, err) == EASGD_OK && help == HELP_NONE)
        which->run(&call, err);
    if (!launch_is_broken())
        comm_agree(world, err);
    console_clear(&screen);
    if (speaks && help != HELP_NONE)
        help_command(which, help == HELP_ALL);
    else if (speaks)
        print_result(which, &call, err);
    json_decref(call.result);
    free(config);
    text_list_free(&operands);
    settings_free(&options);
}

/* `easgd output-of train ...` prints the path that the command would write, for scripts such as easgd-run. */
static void print_output_path(int count, char **words, error *err)
{
    const command *which = find_command(count > 0 ? words[0] : "", err);
    if (!which)
        return;
    settings options;
    text_list operands = {0};
    char *config = NULL;
    help_wanted help;
    settings_start(&options, which->id);
    arguments_read(which, count, words, &options, &operands, &config, &help, err);
    if (which->name_outputs)
        which->name_outputs(&options);
    if (!failed(err) && help == HELP_NONE)
        puts(options.out);
    free(config);
    text_list_free(&operands);
    settings_free(&options);
}

/* The words that need no job: the overview, the version and the reference. False for any other. */
static bool answer_about_itself(int count, char **words, error *err)
{
    const char *word = count > 1 ? words[1] : "--help";
    bool overview = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
    bool version = strcmp(word, "--version") == 0, reference = strcmp(word, "reference") == 0;
    if (!overview && !version && !reference)
        return false;
    launch_decline_to_join();
    if (launch_rank() != 0)
        return true;
    char mpi[MPI_VERSION_TEXT_SIZE];
    const command *topic = overview && count > 2 ? find_command(words[2], err) : NULL;
    if (topic)
        help_command(topic, false);
    else if (overview && !failed(err))
        help_overview();
    else if (version)
        printf("easgd %s (%s, %s kernels)\n", EASGD_VERSION, launch_mpi_version(mpi), isa_name(isa_in_use()));
    else if (reference)
        help_reference(count > 2 ? words[2] : "", err);
    return true;
}

static void print_error(const char *message) { fprintf(stderr, "easgd: %s\n", message); }

/* The loader calls this before it initialises any library. */
__attribute__((section(".preinit_array"),
               used)) static void (*const before_libraries)(void) = blas_hide_cores;

int main(int count, char **words)
{
    error err = {0};
    comm world = comm_solo();
    blas_use_one_thread();
    hdf5_skip_cleanup();
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then a failed write, like a full disk */
    if (count > 1 && strcmp(words[1], "output-of") == 0) {
        launch_decline_to_join();
        print_output_path(count - 2, words + 2, &err);
    } else if (!answer_about_itself(count, words, &err)) {
        error unknown = {0};
        const command *which = find_command(words[1], &unknown);
        if (which && which->saves_on_signal)
            signals_save_and_stop();
        if (which && which->rank_0_only)
            launch_decline_to_join();
        if (which && which->rank_0_only && launch_rank() != 0)
            return 0;
        launch_on_silence(print_error);
        launch_join(&world, &err);
        if (which)
            run_command(which, &world, count - 1, words + 1, &err);
        else
            fail(&err, unknown.status, "%s", unknown.message);
    }
    if (fflush(stdout) != 0)
        fail(&err, EASGD_ERR_IO, "cannot write to standard output: %s", strerror(errno));
    if (failed(&err) && launch_rank() == 0)
        print_error(err.message);
    launch_leave(&world, exit_status(err.status));
    return exit_status(err.status);
}
