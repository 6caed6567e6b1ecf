"""The config that main receives: as Sacred computes it, and as it is on record."""

from seml_like.values.decode import decode
from tests.experiment.project import script

SETUP = """
    import pathlib, uuid, sacred
    data = sacred.Ingredient("data")
    data.add_config(name="cora", split={"train": 0.8})
    ex.ingredients.append(data)

    class Loss:
        def __init__(self, width):
            self.width = width

    @ex.config
    def config():
        print("evaluated")
        width = 4
        shape = (1, 2)
        padded = shape + (width,)
        weights = {0: 1.0, 1: 2.0}
        layers = [{3: "relu"}]
        loss = Loss(width)
        scale = lambda x: x
        numbers = iter([1])
        out = pathlib.Path("out")
        tag = "none"

    @ex.named_config
    def wide():
        width = 64
        extra = Loss(0)
"""
BODY = """
    c = _config
    assert type(c["loss"]) is type(c["extra"]) is Loss and c["scale"](1) == next(c["numbers"]) == 1
    return [c["loss"].width, c["padded"], c["weights"], c["layers"], c["out"].name, c["data"], c["tag"]]
"""
DATA = {"name": "cora", "split": {"train": 0.5}}


def test_objects_and_integer_keys_are_computed_again(project):
    project.write(script(BODY, SETUP, "_config"))
    given = {"+size": "wide", "data": {"split": {"train": 0.5}}, "tag": "${config.width}"}
    [config] = project.resolve(given).configs
    launch = project.start({**config, "tag": "64"}, given)
    assert decode(launch.result) == [64, [1, 2, 64], {0: 1.0, 1: 2.0}, [{3: "relu"}], "out", DATA, "64"]
    assert launch.output.count("evaluated") == 1


def test_the_record_wins_over_what_the_script_would_compute_now(project):
    setup = """
        import uuid, pathlib
        @ex.config
        def config():
            name = uuid.uuid4().hex
            folder = pathlib.Path(name)
            lr = 1
            nested = {"a": 1, 2: "b"}
    """
    project.write(script("return [name, folder.name, lr, nested, resume]", setup, "name, folder, lr, nested, resume=0"))
    [config] = project.resolve({}).configs
    config.update(lr=1.0, resume=3, nested={**config["nested"], "a": 2})
    name, folder, lr, nested, resume = decode(project.start(config, {}).result)
    assert (name, folder, repr(lr), nested, resume) == (config["name"], config["name"], "1.0", {"a": 2, 2: "b"}, 3)


def test_a_named_config_that_is_gone_is_made_up_for_by_the_record(project):
    project.write(script("return lr", "ex.add_config(lr=1)", "lr"))
    assert project.start({"lr": 2}, {"+file": "deleted.json"}).result == 2


def test_a_stored_config_never_runs_code(project):
    project.write(script("return [_config['x'], _config.get('y')]", "ex.add_config(x=1)", "_config"))
    stored = {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": ["made"]}]}
    assert project.start({"x": stored, "y": [stored]}, {}).result == [1, None]
    assert not (project.path / "made").exists()
