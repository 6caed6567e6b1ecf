# A random search for each of two optimizers: 2 x 4 learning rates x 3 ranks x 3 seeds = 72 experiments.
#
#   seml-like ratings add examples/slurm_sweep/sweep.yaml start watch
#   seml-like ratings results --metric val_rmse --minimize --over seed --top 5
#   seml-like ratings usage

seml:
  executable: factorize.py
  name: ratings
  output_dir: logs
  project_root_dir: .
  stall_timeout: 900
  retry:
    out_of_memory: {times: 2, mem_factor: 2, mem_max: 16G}
    time_limit: {times: 3, time_factor: 1.5}
    node_failure: 3

slurm:
  - experiments_per_job: 2
    max_simultaneous_jobs: 12
    sbatch_options:
      # Add your cluster's partition and account here, or once for all sweeps in your settings.
      cpus-per-task: 2
      mem: 1G
      time: 0-00:20

fixed:
  epochs: 30
  model.weight_decay: 0.01

grid:
  model.rank:
    type: choice
    options: [2, 5, 16]
  seed:
    type: choice
    options: [1, 2, 3]

sgd:
  fixed:
    optimizer.name: sgd
  random:
    samples: 4
    optimizer.lr: {type: loguniform, min: 0.005, max: 0.1, seed: 11}

adagrad:
  fixed:
    optimizer.name: adagrad
  random:
    samples: 4
    optimizer.lr: {type: loguniform, min: 0.03, max: 0.6, seed: 12}
