#!/bin/bash
# Trains on several nodes, through srun. Two minutes before the time limit it saves and queues itself again,
# until the run is finished. If `srun --mpi=list` shows no pmix, use train.sbatch with more nodes.
#
#   sbatch train-nodes.sbatch CONFIG.yaml [DATA...] [options]
#
# Edit the account (and drop one #) and the sizes. One task holds the center; the others are workers.
##SBATCH --account=NAME
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --time=01:00:00

#SBATCH --job-name=easgd-train
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

srun --mpi=pmix "${EASGD:-easgd}" train "${@:-train.yaml}" --resume
status=$?

# Status 75 means saved and stopped. A cancelled job stops in the same way, but is no longer RUNNING.
if [[ $status == 75 && $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]]; then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
