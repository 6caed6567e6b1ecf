# Six runs that outlast their time limit and survive kills. One command sees them through:
#
#   seml-like spirals add examples/resumable/sweep.yaml start watch

seml:
  executable: train.py
  output_dir: logs
  project_root_dir: .
  # The warning comes this many seconds before the time limit: enough for an epoch and a checkpoint.
  reschedule_timeout: 120
  stall_timeout: 600
  retry:
    out_of_memory: {times: 2, mem_factor: 2, mem_max: 8G}
    time_limit: {times: 3, time_factor: 1.5}
    node_failure: {times: 3, avoid_node: true}
    preempted: 10
    signal: 2
    stalled: 1

slurm:
  - sbatch_options:
      mem: 1G
      time: 0-00:10

fixed:
  epochs: 20000

grid:
  lr:
    type: choice
    options: [0.03, 0.1, 0.3]
  seed:
    type: choice
    options: [1, 2]
