# 2 learning rates x 2 widths x 3 seeds = 12 experiments of about a second each.
#
#   seml-like quickstart add examples/quickstart/sweep.yaml start --local status
#   seml-like quickstart results --metric accuracy --over seed

seml:
  executable: train.py
  name: quickstart
  output_dir: logs
  project_root_dir: .

slurm:
  - experiments_per_job: 1
    sbatch_options:
      cpus-per-task: 1
      mem: 1G
      time: 0-00:10

fixed:
  epochs: 40

grid:
  learning_rate:
    type: choice
    options: [0.05, 0.3]
  hidden_units:
    type: choice
    options: [8, 64]
  seed:
    type: choice
    options: [1, 2, 3]
