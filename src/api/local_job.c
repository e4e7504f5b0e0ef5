/* Starting the program under mpiexec, and hearing what it says. */
#include "api/local_job.h"

#include "base/memory.h"
#include "base/stop.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50, EXIT_NOT_STARTED = 127 };

/* The caller may itself be a rank or a task of another job, of which this one must know nothing. */
static const char *const foreign_variables[] = {"OMPI_",  "PRTE_",  "PMIX_", "PMI_",
                                                "HYDRA_", "SLURM_", "PBS_",  "LSB_"};

/* For Open MPI 4 and 5; other launchers need none. Rank 0 sleeps, so there is a rank more than there are
 * cores. The job has only the rights that its caller has, even if those are root's. */
static const char *const launcher_variables[] = {"OMPI_MCA_rmaps_base_oversubscribe=1",
                                                 "OMPI_MCA_hwloc_base_binding_policy=none",
                                                 "OMPI_MCA_odls_base_sigkill_timeout=0",
                                                 "OMPI_MCA_mpi_abort_print_stack=0",
                                                 "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
                                                 "PRTE_MCA_hwloc_default_binding_policy=none",
                                                 "OMPI_ALLOW_RUN_AS_ROOT=1",
                                                 "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"};

static bool is_program(const char *path)
{
    struct stat facts;
    return path && stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && access(path, X_OK) == 0;
}

/* A new path of the program in the first of these folders, separated by colons, that has it; or NULL. */
static char *find_in(const char *folders, const char *name, error *err)
{
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        char *path = length > 0 ? text_format(err, "%.*s/%s", (int)length, folders, name) : NULL;
        if (is_program(path))
            return path;
        free(path);
    }
    return NULL;
}

/* Where it was installed or built with this library, since another might be of another version. */
static char *find_program(error *err)
{
    Dl_info library = {.dli_fname = ""};
    dladdr(launcher_variables, &library);
    const char *path = library.dli_fname, *slash = strrchr(path, '/');
    int length = slash ? (int)(slash - path) : 0;
    char *folders = text_format(err, "%.*s:%.*s/%s", length, path, length, path, LIBRARIES_TO_PROGRAMS);
    char *program = slash ? find_in(folders, "easgd", err) : NULL;
    if (!program)
        fail(err, EASGD_ERR_IO, "workers needs the program easgd, which is not installed with %s", path);
    free(folders);
    return program;
}

static char *find_launcher(error *err)
{
    char *launcher = is_program(LAUNCHER_PATH) ? text_format(err, "%s", LAUNCHER_PATH)
                                               : find_in(getenv("PATH"), "mpiexec", err);
    if (!launcher)
        fail(err, EASGD_ERR_MPI, "workers needs mpiexec, which is not on the PATH");
    return launcher;
}

static void add_flag(text_list *words, const char *key, json_t *value, error *err)
{
    char *dumped = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    const char *text = dumped ? dumped + json_is_array(value) : json_string_value(value);
    char *flag =
        text ? text_format(err, "--%s=%.*s", key, (int)strlen(text) - json_is_array(value), text) : NULL;
    for (char *letter = flag; letter && *letter != '='; letter++)
        *letter = *letter == '_' ? '-' : *letter;
    text_list_take(words, flag, err);
    free(dumped);
}

static void list_words(const local_job *job, text_list *words, error *err)
{
    text_list_take(words, find_launcher(err), err);
    text_list_add(words, "-n", err);
    text_list_take(words, text_format(err, "%d", job->ranks), err);
    text_list_take(words, find_program(err), err);
    text_list_add(words, job->command, err);
    json_t *given = settings_to_json(job->options, true), *value, *item;
    json_object_update_new(given, json_pack("{sb sb}", "json", true, "quiet", !job->logs));
    json_object_del(given, "data");
    const char *key;
    size_t i;
    json_object_foreach (given, key, value) {
        if (!json_is_string(json_array_get(value, 0)))
            add_flag(words, key, value, err);
        else
            json_array_foreach (value, i, item)
                add_flag(words, key, item, err);
    }
    json_decref(given);
    text_list_add(words, "--", err);
    for (i = 0; i < job->paths->count; i++)
        text_list_add(words, job->paths->items[i], err);
}

static void list_variables(const local_job *job, text_list *variables, error *err)
{
    for (char **each = environ; each && *each; each++) {
        bool foreign = false;
        for (size_t i = 0; i < COUNT_OF(foreign_variables); i++)
            foreign |= strncmp(*each, foreign_variables[i], strlen(foreign_variables[i])) == 0;
        if (!foreign)
            text_list_add(variables, *each, err);
    }
    for (size_t i = 0; i < COUNT_OF(launcher_variables); i++)
        text_list_add(variables, launcher_variables[i], err);
    /* Launchers that start at one moment race to make a folder that they would share. */
    text_list_take(variables, text_format(err, "OMPI_MCA_orte_tmpdir_base=%s", job->folder), err);
}

static bool end_with_null(text_list *list, error *err)
{
    if (reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items, err))
        list->items[list->count] = NULL;
    return !failed(err);
}

/* fork would copy the page tables of a large caller and stop its BLAS's threads, and posix_spawn cannot tie
 * the child's life to ours. In a group of its own, the launcher leaves Ctrl-C to the caller. */
static pid_t start(char *const *words, char *const *variables, const int streams[3])
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t child = vfork();
    if (child == 0) {
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        for (int stream = 0; stream < 3; stream++)
            dup2(streams[stream], stream);
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        sigprocmask(SIG_UNBLOCK, &all, NULL);
        execve(words[0], words, variables);
        _exit(EXIT_NOT_STARTED);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

/* What the job writes to its standard error. */
typedef struct job_listener {
    const logger *logs;
    char line[ERROR_MESSAGE_SIZE], first[ERROR_MESSAGE_SIZE]; /* the first that is no note explains a crash */
    size_t length;
    bool over; /* the program has given its verdict, and the launcher only repeats that it failed */
} job_listener;

static void hear_line(job_listener *listener)
{
    const char *line = listener->line;
    bool ruler = line[strspn(line, "-= ")] == '\0';
    listener->over |= strncmp(line, "easgd: ", 7) == 0 || (ruler && *line);
    if (!ruler && !listener->over)
        log_note(listener->logs, "%s", line);
    else if (!ruler && !*listener->first)
        memcpy(listener->first, line, sizeof listener->first);
    if (!ruler && !listener->logs && !*listener->first)
        memcpy(listener->first, line, sizeof listener->first);
}

/* Until the job closes the pipe. Returns whether it was asked to stop. */
static bool listen_to(pid_t child, int descriptor, job_listener *listener)
{
    bool asked = false;
    for (char bytes[4096];;) {
        if (!asked && (asked = stop_requested()))
            kill(child, SIGUSR1);
        if (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, POLL_MILLISECONDS) <= 0)
            continue;
        ssize_t got = read(descriptor, bytes, sizeof bytes);
        if (got == 0 || (got < 0 && errno != EINTR))
            return asked;
        for (ssize_t i = 0; i < got; i++) {
            if (bytes[i] != '\n' && listener->length + 1 < sizeof listener->line)
                listener->line[listener->length++] = bytes[i];
            listener->line[listener->length] = '\0';
            if (bytes[i] == '\n') {
                hear_line(listener);
                listener->length = 0;
            }
        }
    }
}

/* The summary decides, since a caller that ignores SIGCHLD never learns the exit status. */
static json_t *judge(json_t *summary, int exit_status, bool asked, const char *first_line, error *err)
{
    const char *message = json_string_value(json_object_get(summary, "message"));
    if (message)
        fail(err,
             exit_status == 2    ? EASGD_ERR_INPUT
             : exit_status == 3  ? EASGD_ERR_DIVERGED
             : exit_status == 75 ? EASGD_STOPPED
                                 : EASGD_ERR_IO,
             "%s", message);
    else if (!summary && asked)
        fail(err, EASGD_STOPPED, "stopped before the workers had begun");
    else if (!summary)
        fail(err, EASGD_ERR_MPI, "the workers ended with status %d and no result%s%s", exit_status,
             *first_line ? ": " : "", first_line);
    if (json_object_get(summary, "reason"))
        return summary;
    json_decref(summary);
    return NULL;
}

json_t *local_job_run(const local_job *job, error *err)
{
    text_list words = {0}, variables = {0};
    json_t *summary = NULL;
    list_words(job, &words, err);
    list_variables(job, &variables, err);
    int notes[2] = {-1, -1}, piped = pipe2(notes, O_CLOEXEC);
    int streams[3] = {open("/dev/null", O_RDONLY | O_CLOEXEC), memfd_create("summary", MFD_CLOEXEC),
                      notes[1]};
    bool ready = end_with_null(&words, err) && end_with_null(&variables, err) && piped == 0 &&
                 streams[0] >= 0 && streams[1] >= 0;
    pid_t child = ready ? start(words.items, variables.items, streams) : -1;
    if (child < 0)
        fail(err, EASGD_ERR_MPI, "cannot start the workers: %s", strerror(errno));
    close(notes[1]);
    if (child > 0) {
        job_listener listener = {.logs = job->logs};
        bool asked = listen_to(child, notes[0], &listener);
        int status = 0;
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
            ;
        lseek(streams[1], 0, SEEK_SET);
        summary = judge(json_loadfd(streams[1], JSON_DISABLE_EOF_CHECK, NULL),
                        WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), asked,
                        listener.first, err);
    }
    close(notes[0]);
    close(streams[0]);
    close(streams[1]);
    text_list_free(&words);
    text_list_free(&variables);
    return summary;
}
