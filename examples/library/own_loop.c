/* Fits the line 3 t - 1 with a loop and an optimizer of its own:  mpirun -np 3 ./own_loop
 * Without a launcher it runs alone, and never starts MPI. */
#include <easgd.h>
#include <stdio.h>

enum { ROWS = 1000 };

/* One step of heavy-ball momentum on the squared error of x[0] t + x[1]. Returns the loss. */
static double take_step(const easgd_step *step, double x[2], double velocity[2])
{
    double loss = 0, gradient[2] = {0, 0};
    for (size_t i = 0; i < step->count; i++) {
        double t = (double)step->rows[i] / ROWS, gap = (x[0] * t + x[1]) - (3 * t - 1);
        loss += gap * gap / 2;
        gradient[0] += gap * t;
        gradient[1] += gap;
    }
    for (size_t j = 0; j < 2; j++) {
        velocity[j] = 0.5 * velocity[j] + gradient[j] / (double)step->count;
        x[j] -= 0.3 * velocity[j];
    }
    return loss / (double)step->count;
}

int main(void)
{
    const char *options[][2] = {{"rows", "1000"}, {"batch", "10"}, {"epochs", "50"}};
    double x[2] = {0, 0}, velocity[2] = {0, 0};
    easgd *handle = NULL;
    easgd_status status = easgd_create_world(EASGD_MINIMIZE, &handle);
    for (size_t i = 0; status == EASGD_OK && i < sizeof options / sizeof *options; i++)
        status = easgd_set(handle, options[i][0], options[i][1]);
    if (status == EASGD_OK) /* with the option out, checkpoints then hold it */
        status = easgd_register_state(handle, velocity, sizeof velocity);
    if (status == EASGD_OK) {
        easgd_begin(handle, EASGD_FLOAT64, 2, x, EASGD_OWN_OPTIMIZER);
        for (const easgd_step *step; (step = easgd_next(handle));)
            easgd_exchange(handle, take_step(step, x, velocity));
        status = easgd_end(handle);
    }

    if (easgd_rank(handle) == 0 && status == EASGD_OK)
        printf("slope %.4f, intercept %.4f\n", x[0], x[1]);
    else if (easgd_rank(handle) == 0)
        fprintf(stderr, "own_loop: %s\n", easgd_message(handle));
    easgd_destroy(handle);
    return status != EASGD_OK;
}
