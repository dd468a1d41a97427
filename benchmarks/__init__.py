"""Run each as a module from the project's root, on a machine that is doing nothing else."""
