#!/bin/bash
# Trains on one node, through mpirun. Two minutes before the time limit it saves and queues itself again,
# until the run is finished. It serves several nodes too, where srun has no PMIx.
#
#   sbatch train.sbatch CONFIG.yaml [DATA...] [options]
#
# Edit the account (and drop one #) and the sizes. One task holds the center; the others are workers.
##SBATCH --account=NAME
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=9
#SBATCH --time=01:00:00

#SBATCH --job-name=easgd-train
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append

# easgd-run passes Slurm's warning on, and launches again on the nodes that are left if a task or a node dies.
easgd=${EASGD:-easgd}
exec "$easgd-run" --requeue mpirun "$easgd" train "${@:-train.yaml}" --resume
