from seml_like.cli.main import run

run()
