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
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append

# easgd-run passes Slurm's warning on, and launches again on the nodes that are left if a task or a node dies.
easgd=${EASGD:-easgd}
exec "$easgd-run" --requeue srun --mpi=pmix --kill-on-bad-exit "$easgd" train "${@:-train.yaml}" --resume
