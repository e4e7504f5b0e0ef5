#!/bin/bash
# Solves a least-squares system, with its rows split over the tasks. Two minutes before the time limit it
# saves its best x, from which --start goes on.
#
#   sbatch solve.sbatch A --rhs B [options]
#
# Edit the account (and drop one #) and the sizes.
##SBATCH --account=NAME
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --time=00:30:00

#SBATCH --job-name=easgd-solve
#SBATCH --signal=USR1@120

srun --mpi=pmix "${EASGD:-easgd}" solve "$@"
