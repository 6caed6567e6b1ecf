"""What `import seml` gives inside a script that seml-like loads or launches."""
