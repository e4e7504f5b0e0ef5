/* Training and solving from a program's arrays, and predicting with the result.
 * Ranks: 1 3 */
#include "base/file.h"
#include "base/memory.h"
#include "formats/memory_rows.h"
#include "support/minimise.h"
#include <math.h>
#include <pthread.h>

enum { ROWS = 300, WIDTH = 3, THREADS = 4 };

/* The same small whole numbers in every form, with two targets that are exactly linear in them. */
static struct {
    double doubles[ROWS][WIDTH], entries[ROWS * WIDTH], targets[ROWS][2], first[ROWS], classes[ROWS];
    float singles[ROWS][WIDTH];
    uint8_t bytes[ROWS][WIDTH];
    int64_t starts[ROWS + 1];
    int32_t indices[ROWS * WIDTH];
} table;

static const easgd_matrix forms[] = {
    {ROWS, WIDTH, EASGD_FLOAT64, table.doubles},
    {ROWS, WIDTH, EASGD_FLOAT32, table.singles},
    {ROWS, WIDTH, EASGD_UINT8, table.bytes},
    {ROWS, WIDTH, EASGD_FLOAT64, table.entries, table.starts, table.indices}};

static void fill_table(void)
{
    for (int i = 0, entry = 0; i < ROWS; table.starts[++i] = entry) {
        const double *row = table.doubles[i];
        for (int j = 0; j < WIDTH; j++) {
            table.bytes[i][j] = (uint8_t)(i % (3 + 2 * j));
            table.doubles[i][j] = table.singles[i][j] = table.bytes[i][j];
            table.entries[entry] = row[j];
            table.indices[entry] = j;
            entry += row[j] != 0;
        }
        table.first[i] = table.targets[i][0] = 2 * row[0] - row[1] + 0.5 * row[2] + 100;
        table.targets[i][1] = -row[2];
        table.classes[i] = row[1] > 2;
    }
}

static easgd *handle_for(easgd_job job)
{
    easgd *handle;
    ck_assert_int_eq(easgd_create_world(job, &handle), EASGD_OK);
    ck_assert_int_eq(easgd_ranks(handle), test_world()->size);
    return handle;
}

/* Destroys the handle, and with it the run file. */
static easgd_model *train(easgd *handle, const easgd_data *data, const easgd_data *validation)
{
    easgd_model *net;
    char path[PATH_MAX];
    ck_assert_msg(easgd_train(handle, data, validation) == EASGD_OK, "%s", easgd_message(handle));
    ck_assert(isnan(easgd_last_result(handle)->validation_loss) == !validation);
    snprintf(path, sizeof path, "%s", easgd_last_result(handle)->run);
    ck_assert_msg(easgd_model_load(path, &net) == 0, "%s", easgd_model_message());
    comm_barrier(test_world());
    easgd_destroy(handle);
    comm_barrier(test_world());
    ck_assert(!file_exists(path));
    return net;
}

START_TEST(every_form_trains_a_model_that_predicts_every_form)
{
    static double targets[ROWS][2], weights[ROWS], out[ROWS][2];
    for (size_t i = 0; i < ROWS; i++) { /* a row without weight may be wrong */
        weights[i] = i % 11 != 0;
        targets[i][0] = weights[i] ? table.targets[i][0] : 120;
        targets[i][1] = table.targets[i][1];
    }
    easgd *handle = handle_for(EASGD_TRAIN);
    easgd_set(handle, "model", "linear");
    easgd_set(handle, "l2", "0");
    easgd_data data = {forms[_i], *targets, 2, weights, .target_names = (const char *[]){"lift", "drag"}};
    easgd_model *net = train(handle, &data, _i == 0 ? &data : NULL);
    ck_assert(easgd_model_inputs(net) == WIDTH && easgd_model_outputs(net) == 2 &&
              easgd_model_classes(net) == 0);
    ck_assert_str_eq(easgd_model_output_name(net, 1), "drag");
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        ck_assert_int_eq(easgd_model_predict_matrix(net, &forms[form], *out, NULL), 0);
        for (size_t i = 0; i < ROWS; i++)
            ck_assert(fabs(out[i][0] - table.targets[i][0]) < 0.02 &&
                      fabs(out[i][1] - table.targets[i][1]) < 0.02);
    }
    easgd_model_free(net);
}
END_TEST

static easgd_model *train_classifier(const char *key, const char *value)
{
    easgd *handle = handle_for(EASGD_TRAIN);
    easgd_set(handle, key, value);
    easgd_set(handle, "epochs", "30");
    return train(handle,
                 &(easgd_data){forms[0], table.classes, .class_names = (const char *[]){"low", "high"},
                               .class_count = 2},
                 NULL);
}

static void *predict_row_by_row(void *net)
{
    double(*out)[2] = calloc(ROWS, sizeof *out);
    for (size_t i = 0; i < 10 * ROWS; i++)
        easgd_model_predict(net, 1, table.doubles[i % ROWS], out[i % ROWS]);
    return out;
}

START_TEST(threads_share_a_classifier)
{
    double all[ROWS][2];
    int64_t best[ROWS];
    pthread_t threads[THREADS];
    easgd_model *net = _i ? train_classifier("hidden", "32") : train_classifier("model", "logistic");
    ck_assert_int_eq(easgd_model_predict_matrix(net, &forms[0], *all, best), 0);
    for (size_t i = 0; i < ROWS; i++) {
        ck_assert_str_eq(easgd_model_output_name(net, (size_t)best[i]), table.classes[i] ? "high" : "low");
        ck_assert_double_eq_tol(all[i][0] + all[i][1], 1, 1e-6);
    }
    for (size_t t = 0; t < THREADS; t++)
        pthread_create(&threads[t], NULL, predict_row_by_row, net);
    for (size_t t = 0; t < THREADS; t++) {
        void *found;
        pthread_join(threads[t], &found);
        for (size_t i = 0; i < ROWS; i++)
            ck_assert_double_eq_tol(((double *)found)[2 * i], all[i][0], 1e-5);
        free(found);
    }
    easgd_model_free(net);
}
END_TEST

#define assert_refused(call, words)                                                                          \
    ck_assert_msg((call) == EASGD_ERR_INPUT && strstr(easgd_model_message(), words), "%s",                   \
                  easgd_model_message())

START_TEST(a_model_refuses_what_it_cannot_predict)
{
    double out[4];
    easgd_array found;
    easgd_model *net = train_classifier("hidden", "4");
    assert_refused(easgd_model_predict(net, 2, (double[]){0, 0, 0, 0, NAN, 0}, out), "x[1, 1] is NaN");
    assert_refused(easgd_model_predict(net, 1, (double[]){1e300, -1e300, 1e300}, out), "overflows");
    assert_refused(easgd_model_predict(net, 1, NULL, out), "x is NULL");
    assert_refused(easgd_model_predict(net, 1, out, NULL), "out is NULL");
    assert_refused(easgd_model_predict(net, SIZE_MAX, out, out), "must fit in memory");
    assert_refused(easgd_model_predict_matrix(net, &(easgd_matrix){1, 2, .values = out}, out, NULL),
                   "takes 3");
    assert_refused(easgd_model_predict_matrix(net, &(easgd_matrix){1, 3, 9, out}, out, NULL), "the type 9");
    easgd_matrix outside = {1, 3, EASGD_FLOAT64, out, (int64_t[]){0, 1}, (int32_t[]){3}};
    assert_refused(easgd_model_predict_matrix(net, &outside, out, NULL), "has the index 3");
    assert_refused(easgd_model_array(net, "dense9.weights", &found), "no array");
    ck_assert(!easgd_model_array(net, "dense1.weights", &found) && found.sizes[0] == 4 &&
              found.sizes[1] == WIDTH);
    ck_assert(!easgd_model_predict(net, 0, NULL, NULL) && !easgd_model_output_name(net, 2));
    ck_assert(strstr(easgd_model_description(net), "\"dense2.biases\""));
    easgd_model_free(net);
    assert_refused(easgd_model_predict(net, 1, out, out), "has been freed");
    ck_assert(!easgd_model_inputs(net) && !easgd_model_description(net));
    easgd_model_free(net);
    assert_refused(easgd_model_load(test_path("absent.h5"), &net), "No such file");
    ck_assert_ptr_null(net);
}
END_TEST

static void assert_not_trained(easgd *handle, const easgd_data *data, const char *words)
{
    ck_assert_int_eq(easgd_train(handle, data, NULL), EASGD_ERR_INPUT);
    ck_assert_msg(strstr(easgd_message(handle), words), "%s", easgd_message(handle));
}

START_TEST(bad_arrays_are_refused_on_every_rank)
{
    const double x[] = {1, 2, 3, 4}, bad[] = {1, 2, 3, NAN}, y[] = {0.5, 1.5, -2.5, 3.5};
    const easgd_matrix good = {4, 1, .values = x};
    easgd *handle = handle_for(EASGD_TRAIN);
    assert_not_trained(handle, NULL, "the data: it is NULL");
    assert_not_trained(handle, &(easgd_data){good}, "y is NULL");
    assert_not_trained(handle, &(easgd_data){{2, 2, .values = bad}, y}, "the data: x[1, 1] is NaN");
    assert_not_trained(handle,
                       &(easgd_data){{2, 2, 0, bad, (int64_t[]){0, 2, 4}, (int32_t[]){0, 1, 0, 1}}, y},
                       "the data: x[1, 1] is NaN");
    assert_not_trained(handle, &(easgd_data){good, bad}, "the data: y[3]");
    assert_not_trained(handle, &(easgd_data){good, y, .weights = y}, "the data: weights[2]");
    assert_not_trained(handle, &(easgd_data){good, y, .axes = {2, 2}}, "the axes make 4 values");
    assert_not_trained(handle,
                       &(easgd_data){good, x, .class_names = (const char *[]){"a", "b"}, .class_count = 2},
                       "y[1] is 2");
    if (test_world()->size > 1)
        assert_not_trained(handle, &(easgd_data){good, test_world()->rank == 2 ? x : y}, "differs between");
    ck_assert_int_eq(easgd_set(handle, "workers", "two"), EASGD_ERR_INPUT);
    ck_assert_int_eq(easgd_set(handle, "rows", "5"), EASGD_ERR_INPUT);
    easgd_destroy(handle);
}
END_TEST

START_TEST(solving_gives_every_rank_the_solution_and_a_run_to_read)
{
    double x[WIDTH + 1];
    easgd *handle = handle_for(EASGD_SOLVE);
    easgd_data system = {forms[_i], table.first};
    easgd_set(handle, "intercept", "true");
    ck_assert_int_eq(easgd_solve(handle, &system, WIDTH, x), EASGD_ERR_INPUT);
    ck_assert_msg(easgd_solve(handle, &system, WIDTH + 1, x) == EASGD_OK, "%s", easgd_message(handle));
    for (size_t j = 0; j <= WIDTH; j++)
        ck_assert_double_eq_tol(x[j], ((double[]){2, -1, 0.5, 100})[j], 1e-7);
    const easgd_result *result = easgd_last_result(handle);
    ck_assert(result->residual_norm < 1e-6 && isnan(result->train_loss));
    easgd_run *run;
    easgd_array stored;
    ck_assert_int_eq(easgd_run_open(result->run, &run), 0);
    comm_barrier(test_world());
    easgd_destroy(handle);
    ck_assert(strstr(easgd_run_description(run), "\"command\": \"solve\""));
    ck_assert(!easgd_run_array(run, "/solution", &stored) && stored.sizes[0] == WIDTH + 1 &&
              stored.values[0] == x[0]);
    assert_refused(easgd_run_array(run, "/nothing", &stored), "no array /nothing");
    easgd_run_close(run);
    assert_refused(easgd_run_array(run, "/solution", &stored), "not open");
}
END_TEST

/* As the workers of one process get them. */
START_TEST(arrays_that_are_written_whole_are_read_as_a_file)
{
    const char *path = test_path(_i ? "sparse" : "dense");
    error err = {0};
    const easgd_matrix *x = &forms[_i ? 3 : 0];
    memory_rows rows = {"the data",
                        {ROWS, WIDTH, ELEMENT_F64, x->values, x->starts, x->indices},
                        .targets = 1,
                        .y = table.first};
    if (test_world()->rank == 0)
        memory_rows_write(&rows, path, &err);
    comm_agree(test_world(), &err);
    assert_ok(err);
    easgd *handle = handle_for(EASGD_TRAIN);
    easgd_set(handle, "model", "linear");
    ck_assert_msg(easgd_train_files(handle, 1, &path) == EASGD_OK, "%s", easgd_message(handle));
    ck_assert_double_lt(easgd_last_result(handle)->train_loss, 1e-2);
    easgd_set(handle, "out", path);
    easgd_set(handle, "force", "true");
    ck_assert_int_eq(easgd_train_files(handle, 1, &path), EASGD_ERR_INPUT);
    ck_assert(strstr(easgd_message(handle), "would destroy the input"));
    easgd_destroy(handle);
}
END_TEST

void add_tests(TCase *tests)
{
    fill_table();
    tcase_add_loop_test(tests, every_form_trains_a_model_that_predicts_every_form, 0, COUNT_OF(forms));
    tcase_add_loop_test(tests, threads_share_a_classifier, 0, 2);
    tcase_add_test(tests, a_model_refuses_what_it_cannot_predict);
    tcase_add_test(tests, bad_arrays_are_refused_on_every_rank);
    tcase_add_loop_test(tests, solving_gives_every_rank_the_solution_and_a_run_to_read, 0, COUNT_OF(forms));
    tcase_add_loop_test(tests, arrays_that_are_written_whole_are_read_as_a_file, 0, 2);
}
