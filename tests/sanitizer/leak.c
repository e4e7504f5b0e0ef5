/* Starts MPI and loses a string if asked to, to show that the leak check tells our leaks from Open MPI's. */
#include "base/text.h"
#include <stdlib.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    error err = {0};
    /* Several, since a stale copy of the last pointer may stay on the stack. */
    for (int i = 0; i < 10; i++) {
        char *text = text_format(&err, "string %d", i);
        if (argc == 1)
            free(text);
    }
    MPI_Finalize();
    return 0;
}
