/* Times the library on a cheap gradient that can sleep, so that many workers fit on few cores.
 *
 *   sleeper PARAMETERS STEP_SECONDS SLOWDOWN [KEY VALUE]...
 *
 * Worker 0 takes SLOWDOWN times as long as the others. The pairs go to easgd_set. It prints the
 * seconds of the whole call and of its steps, and the error left in x, as JSON. */
#include <easgd.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct pace {
    double step_seconds, slowdown;
} pace;

/* f(x) = |x - 1|^2 / 2 from x = 0, where all entries move alike. */
static int sleepy_gradient(void *user, const easgd_batch *batch, const float *x, double *loss,
                           float *gradient)
{
    const pace *of = user;
    double seconds = of->step_seconds * (batch->worker == 0 ? of->slowdown : 1);
    struct timespec pause = {(time_t)seconds, (long)(seconds * 1e9) % 1000000000};
    if (seconds > 0)
        nanosleep(&pause, NULL);
    for (size_t i = 0; i < batch->n; i++)
        gradient[i] = x[i] - 1;
    *loss = (double)batch->n * gradient[0] * gradient[0] / 2;
    return 0;
}

static int note_time(void *seconds, const easgd_progress *progress)
{
    *(double *)seconds = progress->seconds;
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc % 2) {
        fputs("usage: sleeper PARAMETERS STEP_SECONDS SLOWDOWN [KEY VALUE]...\n", stderr);
        return 2;
    }
    easgd_prepare_mpi();
    int rank, threads;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    size_t n = strtoul(argv[1], NULL, 10);
    pace steps = {strtod(argv[2], NULL), strtod(argv[3], NULL)};
    float *x = calloc(n, sizeof *x);
    if (!x)
        MPI_Abort(MPI_COMM_WORLD, 1);

    easgd *handle = NULL;
    easgd_status status = easgd_create(MPI_COMM_WORLD, &handle);
    for (int i = 4; status == EASGD_OK && i < argc; i += 2)
        status = easgd_set(handle, argv[i], argv[i + 1]);
    double start = MPI_Wtime(), stepping = 0;
    if (status == EASGD_OK) {
        easgd_set_monitor(handle, note_time, &stepping);
        status = easgd_minimize_float(handle, n, x, sleepy_gradient, &steps);
    }

    if (rank == 0 && status == EASGD_OK)
        printf("{\"call\": %.6f, \"steps\": %.6f, \"error\": %g}\n", MPI_Wtime() - start, stepping,
               fabsf(x[n - 1] - 1));
    else if (rank == 0)
        fprintf(stderr, "sleeper: %s\n", easgd_message(handle));
    easgd_destroy(handle);
    free(x);
    MPI_Finalize();
    return status != EASGD_OK;
}
