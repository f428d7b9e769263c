"""The links, commands and programs of the docs fit the code."""

import re
import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.recorded_drives import RecordedDrive
from roadseg_ros import Model
from roadseg_ros.cli.main import build_parser
from roadseg_ros.demo.scene import Scene, look_at

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)


def test_each_command_is_understood():
    scripts = "".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = re.findall(r"^roadseg (.*)", scripts.replace("\\\n", ""), re.M)
    assert len(commands) > 20
    for command in commands:
        arguments = shlex.split(command, comments=True)
        build_parser(arguments).parse_args(arguments)


def test_the_python_programs_run(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    RecordedDrive("straight").write_bag(Path("bag"), frames=2)
    next(Path("bag").glob("*.mcap")).rename("drive.mcap")
    Model.load().save("site.roadseg")
    bgr = cv2.resize(Scene().render(0.0, look_at(0))[0], (1280, 720))
    cv2.imwrite("frame.jpg", bgr)
    recording = [(10**9, bgr, (0, 0, 0, 0, 0, 0, 1), np.ones((5, 3)))]
    for program in blocks(ROOT / "README.md", "python") + blocks(ROOT / "docs/python.md", "python"):
        # The CRF is optional, and test_own_site.py trains.
        if "train(" not in program:
            given = {"bgr": bgr, "frames": [bgr], "recording": recording}
            exec(program.replace('refine="crf"', ""), given)
    assert len(list(tmp_path.glob("*.png"))) == 2 and Path("adapted.roadseg").exists()
    assert 10 < float(re.search(r"([\d.]+) m ahead", capsys.readouterr().out)[1]) < 1000
