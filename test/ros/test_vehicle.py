"""The vehicle's sensors, through both real nodes."""

import pytest
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, PointCloud2
from std_msgs.msg import String

from benchmarks.recorded_drives import RecordedDrive
from benchmarks.vehicle_messages import STORE
from roadseg_ros import topic_names
from roadseg_ros.adaptation.vehicle.located import Calibration
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.projection import Framing
from roadseg_ros.nodes.support import topics
from roadseg_ros.settings import MountSettings

TFMessage = pytest.importorskip("tf2_msgs.msg", reason="needs tf2_msgs").TFMessage
KINDS = {
    topic_names.TF: TFMessage,
    topic_names.TF_STATIC: TFMessage,
    topic_names.ODOM: Odometry,
    topic_names.CAMERA_INFO: CameraInfo,
    topic_names.POINTS: PointCloud2,
}


def play(rig, drive, frames, use_tf=True):
    """Yield the number and the mask of each frame, which follows its sensors' messages."""
    publishers = {}
    for name, _ in drive.sensed(0, use_tf):
        qos = topics.LATCHED if name == topic_names.TF_STATIC else topics.RELIABLE
        publishers[name] = rig.node.create_publisher(KINDS[name], name, qos)
    rig.wait_for(lambda: all(p.get_subscription_count() for p in publishers.values()), "listeners")
    for number in range(frames):
        for name, message in drive.sensed(number, use_tf):
            data = bytes(STORE.serialize_cdr(message, message.__msgtype__))
            publishers[name].publish(deserialize_message(data, KINDS[name]))
        yield number, rig.label(drive.image(number), round(drive.times[number] * 1e9))
        rig.wait_for_adapter()


def test_both_sources_start_by_themselves_and_a_reset_drops_what_waits(rig, data):
    rig.start("segmenter", keyframe_rate=5.0, crop_top=0.1, stale_after=600.0)
    rig.start("adapter", batch=4)
    rig.wait_for_nodes()
    rig.drive(1)
    rig.status("adapter", keyframes_received="1", keyframes_waiting="0")
    rig.drive(1)
    why = f"not in use: there is no CameraInfo on {rig.namespace}/camera_info"
    rig.status("adapter", source_driven_path=why, source_range=why)
    assert len(list(play(rig, RecordedDrive("straight"), 34))) == 34
    status = rig.status("adapter", busy="False")
    assert status["source_driven_path"].startswith("in use, on ")
    assert status["source_range"].startswith("in use, on ")
    assert 5 <= int(status["keyframes_waiting"]) <= 12, "18 m at 12 m/s"
    assert rig.trigger("reset").success
    rig.status("adapter", keyframes_waiting="0")


def test_the_calibration_survives_its_topic():
    lens = Lens(640, 480, 400.0, 410.0, 322.0, 236.0, "equidistant", (0.1, 0.0, 0.0, 0.0))
    framing = Framing(lens, (0.0, 8.0, 640.0, 400.0), (320, 240), 90)
    for sent in Calibration(framing, "lens", MountSettings(camera_height=1.0)), "none yet":
        assert topics.read_calibration(topics.calibration_message(sent)) == sent
    for text in "", "[]", '{"framing": 1}':
        assert "cannot be read" in topics.read_calibration(String(data=text))
