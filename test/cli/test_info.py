import json

from roadseg_ros.cli.info import _lines
from roadseg_ros.cli.main import main
from roadseg_ros.model.model import Model


def test_info_describes_a_bundled_model(capsys):
    assert main(["info", "offroad"]) == 0
    assert "background, road, sky" in capsys.readouterr().out


def test_json_is_the_models_own_description(capsys):
    assert main(["info", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(json.dumps(Model.load().describe()))


def test_a_damaged_or_missing_model_is_an_error_without_a_traceback(tmp_path, capsys):
    (tmp_path / "bad.roadseg").write_bytes(b"junk" * 100)
    for name in ("bad.roadseg", "absent.roadseg"):
        assert main(["info", str(tmp_path / name)]) == 1
        assert capsys.readouterr().err.startswith("roadseg: error: ")


def test_control_characters_in_names_are_escaped():
    lines = _lines({"classes": ["forêt", "a\x1b[2J"], "forest": {"trees": 3}})
    assert list(lines) == ['classes: forêt, "a\\u001b[2J"', "forest:", "  trees: 3"]
