/* easgd solve: least squares. */
#include "solve/solve.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "report/wording.h"

static easgd_status run_solve(invocation *call, error *err)
{
    solve_result result;
    solve_files(call->world, call->arguments, call->options, call->logs, &result, err);
    call->result = solve_result_to_json(&result);
    solve_result_free(&result);
    return err->status;
}

static void print_figure(const invocation *call, const char *label, const char *key, int digits)
{
    json_t *value = json_object_get(call->result, key);
    if (json_is_number(value))
        printf("  %-18s %.*g\n", label, digits, json_number_value(value));
    else
        printf("  %-18s unknown\n", label);
}

static void print_solve(const invocation *call)
{
    json_t *result = call->result, *solution = json_object_get(result, "solution");
    bool converged = json_is_true(json_object_get(result, "converged"));
    const char *methods = member_text(result, "methods_used");
    printf("%s: %.0f x %.0f%s%s in %.3g s\n", converged ? "solved" : "not converged",
           member_number(result, "rows"), member_number(result, "columns"), *methods ? " by " : "", methods,
           member_number(result, "solve_seconds"));
    print_figure(call, "residual norm", "residual_norm", 10);
    print_figure(call, "rank", "rank", 12);
    print_figure(call, "condition estimate", "condition_estimate", 3);
    print_figure(call, "estimated error", "estimated_error", 2);
    if (json_is_true(json_object_get(result, "kept_old_output")))
        return;
    printf("x is in %s%s\n", call->options->out, solution ? ":" : "");
    for (size_t j = 0; j < json_array_size(solution); j++) {
        fputs("  ", stdout);
        print_padded(stdout, value_wording(json_array_get(json_object_get(result, "names"), j)), 24);
        printf(" % .12g\n", json_real_value(json_array_get(solution, j)));
    }
}

const command solve_command = {
    .name = "solve",
    .id = FOR_SOLVE,
    .summary = "find the x that minimises |A x - b|, dense or sparse",
    .example = "easgd solve A.mtx --rhs b.mtx --export x.csv",
    .operands = "A [--rhs B]",
    .details =
        "A is in any readable format; without --rhs, b is its label. Under mpirun the ranks split the rows.\n"
        "Where several x fit equally well, it finds the shortest. Exit status 3 means not converged.",
    .min_arguments = 1,
    .saves_on_signal = true,
    .name_outputs = name_run_file,
    .run = run_solve,
    .print = print_solve,
};
