#!/bin/bash
#SBATCH --job-name=flame
#SBATCH --ntasks=64
#SBATCH --time=12:00:00
#
# A Slurm job whose last step hands the solver's output to the lab's server:  sbatch solve.sbatch
# Each argument becomes a parameter of the run, for `hhodmd table --tag flame`:  sbatch solve.sbatch Re=66
# sbatch passes on HHODMD_URL and HHODMD_API_KEY from your shell, so the key is in no script.
set -euo pipefail

srun ./solver flame.npy "$@"

# Without --wait, the nodes are given back as soon as the server has the file. --retry-for rides out a restart
# of the server. Where the server sees this file system, --in-place saves the copy.
job=$(hhodmd submit flame.npy --spec analysis.toml --label "$SLURM_JOB_NAME $SLURM_JOB_ID" --retry-for 600 \
    --tag "$SLURM_JOB_NAME" "${@/#/--parameter=}")
echo "Fetch the results with: hhodmd download $job"
