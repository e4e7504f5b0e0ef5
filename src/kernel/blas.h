/* How the program uses OpenBLAS. */
#pragma once

/* Confines OpenBLAS to the calling thread and ends its idle pool, which would spin on other ranks' cores.
 * It holds for the whole process, so the program calls it first and the library never does. */
void blas_use_one_thread(void);
