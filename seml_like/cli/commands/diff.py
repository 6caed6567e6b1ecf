"""Show how two experiments differ in config, code and result.

Usage:
  seml-like <collection> diff <first> <second> [options]

Options:
  {json}

Example:
  seml-like mnist diff 3 17
"""
