/* How the program uses its BLAS. These hold for the whole process, so the library calls only the last two. */
#pragma once

#include "base/error.h"

/* Must run before the libraries are initialised. OpenBLAS then starts a thread for each core that the process
 * may use, and hangs or dies if a limit forbids that; so until blas_use_one_thread, it may use one. */
void blas_hide_cores(void);

/* Confines the BLAS to the calling thread, and gives the process its cores back. */
void blas_use_one_thread(void);

/* Under a limit on address space, has OpenBLAS take its workspace now, or fails. It would otherwise ask for
 * it for ever at its first large product. */
easgd_status blas_reserve_workspace(error *err);

/* Between these the BLAS keeps to one thread, and afterwards it has its own count again. They nest, on any
 * thread. */
void blas_hold_threads(void);
void blas_release_threads(void);
