/* Minimises Rosenbrock's function, whose minimum is at (1, 1):  mpirun -np 3 ./callback */
#include <easgd.h>
#include <stdio.h>

/* f(x) = (1 - x0)^2 + 100 (x1 - x0^2)^2 */
static int rosenbrock(void *user, const easgd_batch *batch, const double *x, double *loss, double *gradient)
{
    (void)user, (void)batch;
    double along = 1 - x[0], across = x[1] - x[0] * x[0];
    *loss = along * along + 100 * across * across;
    gradient[0] = -2 * along - 400 * x[0] * across;
    gradient[1] = 200 * across;
    return 0;
}

int main(int argc, char **argv)
{
    easgd_prepare_mpi();
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    const char *options[][2] = {{"optimizer", "adam"}, {"lr", "0.02"}, {"steps", "40000"}};
    double x[2] = {-1.2, 1};
    easgd *handle = NULL;
    easgd_status status = easgd_create(MPI_COMM_WORLD, &handle);
    for (size_t i = 0; status == EASGD_OK && i < sizeof options / sizeof *options; i++)
        status = easgd_set(handle, options[i][0], options[i][1]);
    if (status == EASGD_OK)
        status = easgd_minimize(handle, 2, x, rosenbrock, NULL);

    if (rank == 0 && status == EASGD_OK)
        printf("minimum at %.4f %.4f\n", x[0], x[1]);
    else if (rank == 0)
        fprintf(stderr, "callback: %s\n", easgd_message(handle));
    easgd_destroy(handle);
    MPI_Finalize();
    return status != EASGD_OK;
}
