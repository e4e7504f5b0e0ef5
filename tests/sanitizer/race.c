/* Shares a series with a task before collecting it, to show that ThreadSanitizer finds a race of ours. */
#include "base/clock.h"
#include "base/series.h"
#include "base/thread.h"

static void add_row(void *table) { series_append(table, &(double){1}, &(error){0}); }

int main(void)
{
    series table = {.width = 1};
    thread adding = {0};
    thread_start(&adding, add_row, &table);
    clock_sleep(0.1);
    add_row(&table);
    thread_collect(&adding, true);
    series_free(&table);
    return 0;
}
