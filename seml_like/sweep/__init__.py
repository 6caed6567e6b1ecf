"""From a YAML file to configs."""
