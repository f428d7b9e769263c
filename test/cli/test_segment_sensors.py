"""`roadseg segment` finds the vehicle's sensors in a bag."""

import pytest

from benchmarks.recorded_drives import RecordedDrive
from roadseg_ros.cli.main import main
from roadseg_ros.errors import InputError
from roadseg_ros.io.bags.part import Topic
from roadseg_ros.io.frames.bag_sensors import BagSensors

CLOUD, INFO = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/CameraInfo"


@pytest.mark.parametrize(
    ("name", "use_tf", "options", "path", "lidar"),
    [
        ("straight", True, [], "in use, on ", "in use, on 4 "),
        ("straight", False, [], "in use, on ", "in use, on 4 "),
        (
            "turn",
            True,
            ["--odom-frame=map"],
            "not in use: no transform from 'map'",
            "not in use: there is no point cloud",
        ),
        ("queue", True, [], "not in use: no transform from 'odom'", "in use, on 4 "),
        ("turn", True, ["--grid-frame=car"], "not in use: no mount", "not in use: no mount"),
        ("turn", True, ["--adapt=prior"], "not in use: it needs the default", "not in use"),
    ],
)
def test_the_summary_names_the_sources(data, tmp_path, capsys, name, use_tf, options, path, lidar):
    bag = RecordedDrive(name).write_bag(tmp_path / "bag", use_tf, frames=18)
    quick = ["--batch=4", "--particles=1", "--format=masks"]
    assert not main(["segment", str(bag), "-o", str(tmp_path / "out"), *quick, *options])
    said = capsys.readouterr().out
    assert f"Source driven_path: {path}" in said and f"Source range: {lidar}" in said


def chosen(kind, *names, **named):
    topics = [Topic(name, kind, "cdr") for name in names]
    return [topic.name for topic in BagSensors(topics, "/r2/front/image", named).topics]


def test_topics_are_chosen_only_where_that_is_safe(caplog):
    assert chosen(INFO, "/r2/rear/camera_info", "/r2/front/camera_info") == [
        "/r2/front/camera_info"
    ]
    assert chosen(INFO, "/r2/rear/camera_info") == []
    assert chosen(CLOUD, "/velodyne_points", "/segmentation/obstacles") == ["/velodyne_points"]
    assert chosen(CLOUD, "/r1/points", "/r2/points", "/map_cloud") == ["/r2/points"]
    assert chosen(CLOUD, "/a", "/b") == [] and "/a, /b with --points" in caplog.text
    assert chosen(CLOUD, "/a", "/b", points="b") == ["/b"]
    with pytest.raises(InputError, match="no points on c, only on: /a"):
        chosen(CLOUD, "/a", points="c")
