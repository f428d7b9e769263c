"""The parts of the nodes that need no ROS."""

import threading
from pathlib import Path

import pytest
import yaml

from roadseg_ros import topic_names
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.store import Store
from roadseg_ros.model.model import Model
from roadseg_ros.nodes import reference, settings, tuning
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


def test_rviz_shows_the_overlay_and_the_grid_in_the_grids_frame():
    view = yaml.safe_load((CHECKOUT / "config/roadseg.rviz").read_text())["Visualization Manager"]
    shown = {display["Topic"]["Value"] for display in view["Displays"] if "Topic" in display}
    assert shown == {topic_names.OVERLAY, topic_names.GRID}
    assert view["Global Options"]["Fixed Frame"] == settings.GroundSettings().grid_frame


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
