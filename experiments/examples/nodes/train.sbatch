#!/bin/sh
#SBATCH --job-name=parasol
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=60
#SBATCH --signal=TERM@120
# One run on all tasks. At the time limit it saves a checkpoint; submit this again to carry on.
# The working folder must be shared. Arguments of this script go to the run.
set -e
export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"

[ -d certs ] || parasol certs certs
if [ -f adag.h5 ]; then
  exec srun parasol resume adag.h5 --certs certs
fi
exec srun parasol run --rule adag --workers 32 --window 5 --servers 3 --epochs 10 \
  --certs certs --out adag.h5 "$@"
