seml: {executable: script.py, output_dir: logs, project_root_dir: .}
slurm: [{experiments_per_job: 1, sbatch_options: {mem: 16G, time: 0-02:00, cpus-per-task: 8}}]
fixed: {model.width: 4, seed: 3}
