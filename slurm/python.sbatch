#!/bin/bash
# Runs a Python script on every task, through mpirun. Two minutes before the time limit its run saves, and the
# job queues itself again. For that, the script gives Elastic or minimize the options out and resume=True.
#
#   sbatch python.sbatch SCRIPT.py [arguments]
#
# Edit the account (and drop one #) and the sizes. One task holds the center; the others are workers.
##SBATCH --account=NAME
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=9
#SBATCH --time=01:00:00

#SBATCH --job-name=easgd-python
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

mpirun "${PYTHON:-python3}" "${@:-train.py}" &
launcher=$!
trap 'kill -USR1 $launcher' USR1
# The trap interrupts a wait, so the launcher's status is that of the last.
while kill -0 $launcher 2>/dev/null; do wait $launcher; done
wait $launcher
status=$?

# A cancelled job stops with the same status, but is no longer RUNNING.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
if [[ $status == 75 && $(squeue --noheader --jobs="$job" --format=%T) == RUNNING ]]; then
    exec scontrol requeue "$job"
fi
exit $status
