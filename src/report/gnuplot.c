/* Runs gnuplot, without a shell, between temporary files that have no names. */
#include "report/gnuplot.h"

#include "base/memory.h"
#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The streams are in the order of gnuplot's standard input, output and error. */
enum { SCRIPT, PICTURE, COMPLAINTS, STREAM_COUNT };

static char *read_whole(FILE *stream, size_t *size, error *err)
{
    long length = fseek(stream, 0, SEEK_END) == 0 ? ftell(stream) : 0;
    char *bytes = allocate((size_t)MAX(length, 0) + 1, 1, err);
    *size = bytes && fseek(stream, 0, SEEK_SET) == 0 ? fread(bytes, 1, (size_t)MAX(length, 0), stream) : 0;
    return bytes;
}

/* gnuplot echoes the failing command first, and gives the reason on its last line. */
static void report_complaint(FILE *complaints, error *err)
{
    size_t size = 0;
    char *text = read_whole(complaints, &size, err);
    if (!text)
        return;
    while (size > 0 && (text[size - 1] == '\n' || text[size - 1] == ' '))
        text[--size] = '\0';
    const char *last = strrchr(text, '\n');
    last = last ? last + 1 : text;
    fail(err, EASGD_ERR_IO, "gnuplot failed: %s", size ? last + strspn(last, " \t") : "it gave no reason");
    free(text);
}

static easgd_status run(FILE *streams[STREAM_COUNT], error *err)
{
    static char program[] = "gnuplot", no_startup_files[] = "--default-settings";
    char *arguments[] = {program, no_startup_files, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAM_COUNT; i++)
        posix_spawn_file_actions_adddup2(&actions, fileno(streams[i]), i);
    pid_t child = 0;
    int problem = posix_spawnp(&child, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (problem == ENOENT)
        return fail(
            err, EASGD_ERR_IO,
            "plots need gnuplot, which is not on the PATH: install it with `apt install gnuplot-nox`, "
            "`dnf install gnuplot` or `conda install -c conda-forge gnuplot`");
    if (problem)
        return fail(err, EASGD_ERR_IO, "cannot start gnuplot: %s", strerror(problem));

    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 0)
        report_complaint(streams[COMPLAINTS], err);
    return err->status;
}

char *gnuplot_draw(const canvas *on, chart *const *charts, size_t count, size_t *size, error *err)
{
    FILE *streams[STREAM_COUNT] = {tmpfile(), tmpfile(), tmpfile()};
    char *picture = NULL;
    bool opened = streams[SCRIPT] && streams[PICTURE] && streams[COMPLAINTS];
    if (opened)
        script_write(streams[SCRIPT], on, charts, count);
    if (!opened || fflush(streams[SCRIPT]) != 0 || ferror(streams[SCRIPT]) ||
        lseek(fileno(streams[SCRIPT]), 0, SEEK_SET) != 0)
        fail(err, EASGD_ERR_IO, "cannot write a temporary file for gnuplot: %s", strerror(errno));
    else if (run(streams, err) == EASGD_OK)
        picture = read_whole(streams[PICTURE], size, err);
    for (int i = 0; i < STREAM_COUNT; i++)
        if (streams[i])
            fclose(streams[i]);
    return picture;
}
