/* What the functions of easgd return, and how they are exported. It needs no MPI. */
#ifndef EASGD_STATUS_H
#define EASGD_STATUS_H

#define EASGD_API __attribute__((visibility("default")))

typedef enum easgd_status {
    EASGD_OK = 0,
    EASGD_ERR_INPUT = 1,    /* a bad option or bad data */
    EASGD_ERR_DIVERGED = 2, /* diverged, or did not converge */
    EASGD_STOPPED = 3,      /* saved and stopped on request; set "resume" to go on */
    EASGD_ERR_CALLBACK = 4, /* a callback returned non-zero, or a rank called easgd_fail */
    EASGD_ERR_IO = 5,
    EASGD_ERR_MEMORY = 6,
    EASGD_ERR_MPI = 7
} easgd_status;

#endif
