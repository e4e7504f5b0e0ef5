/* The matrices of scipy.sparse.save_npz. */
#pragma once

#include "formats/npz/members.h"

/* Gives the source the state and the sizes of a format that reads CSR. */
easgd_status npz_sparse_open(const npz_members *members, source *from, error *err);
