/* easgd solve: least squares. */
#include "solve/solve.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "report/wording.h"
#include <string.h>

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

/* Standard errors at the level of rounding, as of an exact fit, would only clutter the list. */
static void print_unknowns(json_t *result)
{
    json_t *solution = json_object_get(result, "solution"),
           *errors = json_object_get(result, "standard_errors");
    bool uncertain = errors && member_number(result, "noise_share") > 1e-12;
    if (uncertain)
        printf("  %-24s  %-19s %s\n", "", "coefficient", "standard error");
    for (size_t j = 0; j < json_array_size(solution); j++) {
        json_t *error_of_entry = json_array_get(errors, j);
        fputs("  ", stdout);
        print_padded(stdout, value_wording(json_array_get(json_object_get(result, "names"), j)), 24);
        printf(" % -*.12g", uncertain ? 21 : 0, json_real_value(json_array_get(solution, j)));
        if (uncertain && json_is_number(error_of_entry))
            printf("%.4g", json_number_value(error_of_entry));
        puts(uncertain && !json_is_number(error_of_entry) ? "not determined" : "");
    }
}

static void print_heading(json_t *result)
{
    bool converged = json_is_true(json_object_get(result, "converged"));
    bool finished = strcmp(member_text(result, "status"), "finished") == 0;
    const char *methods = member_text(result, "methods_used");
    printf("%s: %.0f x %.0f",
           converged  ? "solved"
           : finished ? member_text(result, "reason")
                      : "not converged",
           member_number(result, "rows"), member_number(result, "columns"));
    if (json_object_get(result, "right_hand_sides"))
        printf(" with %.0f right-hand sides", member_number(result, "right_hand_sides"));
    printf("%s%s in %.3g s\n", *methods ? " by " : "", methods, member_number(result, "solve_seconds"));
}

static void print_solve(const invocation *call)
{
    json_t *result = call->result;
    bool listed = json_object_get(result, "solution") && !json_object_get(result, "right_hand_sides");
    print_heading(result);
    if (json_object_get(result, "l2"))
        print_figure(call, "chosen l2", "l2", 6);
    print_figure(call, "residual norm", "residual_norm", 10);
    if (json_object_get(result, "at_bounds"))
        print_figure(call, "entries at a bound", "at_bounds", 12);
    else
        print_figure(call, "rank", "rank", 12);
    print_figure(call, "condition estimate", "condition_estimate", 3);
    print_figure(call, "numerical error", "estimated_error", 2);
    if (json_object_get(result, "warning"))
        printf("%s.\n", member_text(result, "warning"));
    if (json_is_true(json_object_get(result, "kept_old_output")))
        return;
    printf("x is in %s%s\n", call->options->out, listed ? ":" : "");
    if (listed)
        print_unknowns(result);
}

const command solve_command = {
    .name = "solve",
    .id = FOR_SOLVE,
    .summary = "find the x that minimises |A x - b|, dense or sparse",
    .example = "easgd solve A.mtx --rhs b.mtx --export x.csv",
    .operands = "A [--rhs B]",
    .details =
        "A is in any readable format; without --rhs, b is its label. Under mpirun the ranks split the rows.\n"
        "Where several x fit equally well, it finds the shortest. Exit status 3 means not converged.\n"
        "If noise swamps x, as in tomography, give --l2 auto, and --nonnegative where it holds.",
    .min_arguments = 1,
    .saves_on_signal = true,
    .name_outputs = name_run_file,
    .run = run_solve,
    .print = print_solve,
};
