/* A recommender by matrix factorisation: a rating is the dot product of a user's and an item's factors.
 * The library deals out the ratings, so that each is used once an epoch whatever the workers' speeds.
 *
 *   mpirun -np 3 ./recommender [KEY VALUE]...      such as: out run.h5 epochs 50 */
#include <easgd.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USERS = 300, ITEMS = 200, FACTORS = 4, PARAMETERS = (USERS + ITEMS) * FACTORS };
enum { TRAINING_RATINGS = 20000, TEST_RATINGS = 2000 };

/* The parameters are the users' factors, then the items'. `user` and `item` are offsets into them. */
typedef struct rating {
    int user, item;
    double value;
} rating;

static double predict(const double *x, const rating *of)
{
    double sum = 0;
    for (int k = 0; k < FACTORS; k++)
        sum += x[of->user + k] * x[of->item + k];
    return sum;
}

/* The mean of (1/2) error^2 over the dealt ratings. */
static int squared_error(void *ratings, const easgd_batch *batch, const double *x, double *loss,
                         double *gradient)
{
    double share = 1 / (double)batch->count;
    memset(gradient, 0, batch->n * sizeof *gradient);
    *loss = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const rating *next = (const rating *)ratings + batch->rows[i];
        double error = predict(x, next) - next->value;
        *loss += share * error * error / 2;
        for (int k = 0; k < FACTORS; k++) {
            gradient[next->user + k] += share * error * x[next->item + k];
            gradient[next->item + k] += share * error * x[next->user + k];
        }
    }
    return 0;
}

static double root_mean_square_error(const double *x, const rating *ratings, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += pow(predict(x, &ratings[i]) - ratings[i].value, 2);
    return sqrt(sum / count);
}

static double uniform_within(double bound) { return bound * (2 * drand48() - 1); }

/* Ratings from hidden factors, with noise of standard deviation 0.1. Every rank draws the same ones. */
static void invent_ratings(rating *ratings, int count)
{
    double truth[PARAMETERS];
    srand48(1);
    for (int i = 0; i < PARAMETERS; i++)
        truth[i] = uniform_within(1.2);
    for (int i = 0; i < count; i++) {
        ratings[i].user = FACTORS * (int)(lrand48() % USERS);
        ratings[i].item = FACTORS * (USERS + (int)(lrand48() % ITEMS));
        ratings[i].value = predict(truth, &ratings[i]) + uniform_within(0.1 * sqrt(3));
    }
}

static easgd_status configure(easgd *handle, int argc, char **argv)
{
    char rows[32];
    snprintf(rows, sizeof rows, "%d", TRAINING_RATINGS);
    const char *options[][2] = {
        {"rows", rows}, {"batch", "100"}, {"epochs", "30"}, {"optimizer", "adam"}, {"lr", "0.02"}};
    easgd_status status = EASGD_OK;
    for (size_t i = 0; status == EASGD_OK && i < sizeof options / sizeof *options; i++)
        status = easgd_set(handle, options[i][0], options[i][1]);
    for (int i = 1; status == EASGD_OK && i < argc; i += 2)
        status = easgd_set(handle, argv[i], i + 1 < argc ? argv[i + 1] : "");
    return status;
}

int main(int argc, char **argv)
{
    easgd_prepare_mpi();
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    static rating ratings[TRAINING_RATINGS + TEST_RATINGS];
    invent_ratings(ratings, TRAINING_RATINGS + TEST_RATINGS);
    const rating *unseen = ratings + TRAINING_RATINGS;

    /* All zeros is a saddle point, so start a little away from it. */
    double x[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++)
        x[i] = uniform_within(0.1);
    double before = root_mean_square_error(x, unseen, TEST_RATINGS);

    easgd *handle = NULL;
    easgd_status status = easgd_create(MPI_COMM_WORLD, &handle);
    if (status == EASGD_OK)
        status = configure(handle, argc, argv);
    if (status == EASGD_OK)
        status = easgd_minimize(handle, PARAMETERS, x, squared_error, ratings);

    if (rank == 0 && status == EASGD_OK)
        printf("error on unseen ratings: %.3f before, %.3f after\n", before,
               root_mean_square_error(x, unseen, TEST_RATINGS));
    else if (rank == 0)
        fprintf(stderr, "recommender: %s\n", easgd_message(handle));
    easgd_destroy(handle);
    MPI_Finalize();
    return status != EASGD_OK;
}
