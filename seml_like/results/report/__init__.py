"""The HTML report: data.py gathers what the scripts in this folder draw, and page.py joins them in one file."""
