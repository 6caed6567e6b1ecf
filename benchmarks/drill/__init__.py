"""A sweep that must finish unattended while everything around it fails. Run `python -m benchmarks.drill`."""
