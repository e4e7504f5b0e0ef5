#!/bin/bash
# Searches for the learning rate, with one trial at a time on each task. It keeps its trials at the time
# limit and queues itself again.
#
#   sbatch search.sbatch CONFIG.yaml [DATA...] [options]
#
# Edit the account (and drop one #) and the sizes. The first grid has nine rates.
##SBATCH --account=NAME
#SBATCH --ntasks=9
#SBATCH --time=01:00:00

#SBATCH --job-name=easgd-search
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

srun --mpi=pmix "${EASGD:-easgd}" search "${@:-search.yaml}" --resume
status=$?

# Status 75 means saved and stopped. A cancelled job stops in the same way, but is no longer RUNNING.
if [[ $status == 75 && $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]]; then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
