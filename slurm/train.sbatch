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
#SBATCH --open-mode=append

# Slurm warns this shell, which tells mpirun, which tells the ranks. A signal also ends `wait` early.
mpirun "${EASGD:-easgd}" train "${@:-train.yaml}" --resume &
launcher=$!
trap 'warned=yes; kill -USR1 $launcher' USR1
warned=yes
while [[ $warned ]]; do
    warned=
    wait $launcher
    status=$?
done

# Status 75 means saved and stopped. A cancelled job stops in the same way, but is no longer RUNNING.
if [[ $status == 75 && $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]]; then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
