#!/bin/bash
# Searches for the learning rate or other options, with one trial at a time on each task. At the time limit it
# keeps its trials, also those under way, and queues itself again.
#
#   sbatch search.sbatch CONFIG.yaml [DATA...] [options]
#
# Edit the account (and drop one #) and the sizes. The first grid has nine rates.
##SBATCH --account=NAME
#SBATCH --ntasks=9
#SBATCH --time=01:00:00

#SBATCH --job-name=easgd-search
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append

# easgd-run passes Slurm's warning on, and launches again on the nodes that are left if a task or a node dies.
easgd=${EASGD:-easgd}
exec "$easgd-run" --requeue srun --mpi=pmix --kill-on-bad-exit "$easgd" search "${@:-search.yaml}" --resume
