"""The parts of the nodes that need no ROS."""

import re
import threading
from pathlib import Path

import pytest
import yaml

from roadseg_ros import topic_names
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.store import Store
from roadseg_ros.model.model import Model
from roadseg_ros.nodes import reference, rviz, settings, tuning
from roadseg_ros.nodes.support.worker import Worker

CHECKOUT = Path(__file__).parents[1]


def test_the_reference_and_the_parameter_file_are_current():
    for path, text in reference.generate(CHECKOUT).items():
        assert path.read_text("utf-8") == text, "run: python -m roadseg_ros.nodes.reference"


def test_the_parameter_file_gives_each_default_with_its_type():
    sections = yaml.safe_load((CHECKOUT / "config/params.yaml").read_text("utf-8")).values()
    values = [item for section in sections for item in section["ros__parameters"].items()]
    specs = settings.SHARED + settings.SEGMENTER + settings.ADAPTER
    assert len(dict(values)) == len(specs), "one name means two things"
    assert repr(values) == repr([(spec.name, spec.default) for spec in specs])


def test_rviz_gets_a_copy_of_the_view_in_the_grids_frame(tmp_path):
    rviz.write_view(CHECKOUT / "config/roadseg.rviz", "/yes: no", tmp_path / "copy.rviz")
    view = yaml.safe_load((tmp_path / "copy.rviz").read_text())["Visualization Manager"]
    shown = {
        each["Topic"]["Value"]: each["Enabled"] for each in view["Displays"] if "Topic" in each
    }
    assert shown == {
        topic_names.DASHBOARD: True,
        topic_names.GROUND: True,
        topic_names.COSTMAP: False,
    }
    assert view["Global Options"]["Fixed Frame"] == "yes: no"


@pytest.mark.parametrize(
    ("section", "applies"),
    [
        ("/**: {%s}", True),
        ("/**/segmenter_node: {%s}", True),
        ("/*/segmenter_node: {%s}", True),
        ("front: {segmenter_node: {%s}}", True),
        ("segmenter_node: {%s}", False),
        ("/rear/segmenter_node: {%s}", False),
        ("/**/adapter_node: {%s}", False),
        ("/**: {%s", False),
    ],
)
def test_rviz_finds_the_grids_frame_in_a_parameter_file(tmp_path, section, applies):
    (tmp_path / "own.yaml").write_text(section % "ros__parameters: {grid_frame: floor}")
    found = rviz.find_grid_frame([tmp_path / "own.yaml"], "/front/segmenter_node")
    assert found == ("floor" if applies else "base_footprint")


def test_nav2s_file_names_our_topics_and_parameters():
    text = (CHECKOUT / "config/nav2.yaml").read_text()
    named = set(re.findall(r"topic: /(segmentation\S*)", text))
    assert named == {topic_names.COSTMAP, topic_names.SCAN, topic_names.OBSTACLES}
    for name, value in yaml.safe_load(text)["segmenter_node"]["ros__parameters"].items():
        settings.BY_NAME[name].check(value)


@pytest.mark.parametrize(
    "own",
    [
        {"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"},
        {"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"},
        {"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"},
        {"ROS_LOCALHOST_ONLY": "1"},
    ],
)
def test_tuning_leaves_the_users_own_settings_alone(own):
    added = tuning.additions({**own, "MALLOC_TRIM_THRESHOLD_": "1"})
    assert added == {"MALLOC_MMAP_THRESHOLD_": "33554432"}


def test_a_busy_worker_keeps_only_the_newest_offers_and_outlives_a_failure():
    complaints, done = [], []
    started, release, finished = (threading.Event() for _ in range(3))
    worker = Worker(complaints.append, depth=3)
    worker.order(lambda: (started.set(), release.wait(60)))
    assert started.wait(60)
    for number in range(100):
        worker.offer(lambda n=number: done.append(n))
    worker.offer(lambda: 1 / 0)
    worker.offer(finished.set)
    worker.order(lambda: done.append("first"))
    worker.order(lambda: {}["nobody waits for this"])
    release.set()
    assert finished.wait(60)
    worker.close()
    assert (done, worker.dropped) == (["first", 99], 99)
    assert list(map(type, complaints)) == [KeyError, ZeroDivisionError]


@pytest.mark.parametrize(
    "typo", ["crop_botom", "Crop_Bottom", "crop-bottom", "crop.bottom", "msak"]
)
def test_a_typo_is_named_with_its_parameter(typo):
    meant = "mask" if typo == "msak" else "crop_bottom"
    (sentence,) = settings.find_typos([typo, "crop_top"], settings.BY_NAME)
    assert sentence.endswith(f"{typo}: did you mean {meant}?")


def test_the_parameters_of_a_robots_other_nodes_are_no_typos():
    names = ["camera_name", "frame_id", "frame_rate", "base_frame", "use_sim_time", "map", "port"]
    assert settings.find_typos(names, settings.BY_NAME) == []


def test_a_state_folder_has_one_writer_at_a_time(tmp_path):
    adapter = Adapter(Model.load())
    first, second = (Store(adapter, str(tmp_path), "/front") for _ in range(2))
    first.save()
    being_written = first.folder / f".{first.path.name}.0.tmp"
    being_written.touch()
    for write in (second.save, second.discard):
        with pytest.raises(OSError, match="another adapter"):
            write()
    assert being_written.exists() and first.path.exists()
    first.release()
    second.save()
    second.release()
    assert not being_written.exists()
