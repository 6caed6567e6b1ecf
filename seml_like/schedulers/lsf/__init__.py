"""IBM Spectrum LSF 10.1."""
