"""The one folder of ours on a script's search path. It offers `seml_like` and `seml`, and no other package."""
