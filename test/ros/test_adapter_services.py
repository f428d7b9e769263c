"""What the services answer holds: during an update, on a bad disk and beside another adapter."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rig import ERROR, WARN
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from roadseg_ros import topic_names
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.nodes.support import topics


@pytest.fixture(scope="module")
def staged(new_rig):
    with new_rig() as rig:
        path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
        environment = {"STAGE": str(rig.folder), "PYTHONPATH": path}
        rig.start("segmenter")
        rig.start("adapter", module="ros.staged_adapter", environment=environment)
        rig.wait_for_nodes()
        yield rig


@pytest.mark.parametrize("service", ["roll_back", "reset"])
def test_going_back_during_an_update_discards_that_update_too(staged, service):
    held = (staged.folder / "held").exists
    staged.adapt()
    running = staged.adapt()
    wanted = running - 1 if service == "roll_back" else 0
    with staged.listen(UInt8MultiArray, topic_names.MODEL, topics.LATCHED) as models:
        staged.wait_for(lambda: models, "the running model")
        (staged.folder / "hold").touch()
        while not held():
            # One at a time, so that no keyframe is still on its way at the answer.
            staged.drive(1)
            staged.adapter, staged.segmenter = {}, {}
            staged.wait_for(lambda: held() or staged.adapter_caught_up(), "the keyframe")
        answer = staged.trigger(service)
        assert (answer.success, answer.message) == (True, f"now at generation {wanted}")
        assert staged.settle() == wanted
        staged.wait_for(lambda: len(models) > 1, "the earlier model")
    sent = [
        Predictor.from_bytes(m.data.tobytes(), Model.load().predictor).generation for m in models
    ]
    assert sent == [running, wanted]


def test_an_unexpected_error_is_reported_and_ends_nothing(staged):
    (staged.folder / "fail").touch()
    assert staged.set("adapter", save_period=0.0).successful
    staged.repeat(staged.send_frame, lambda: "MemoryError: staged" in staged.adapter["message"])
    assert staged.adapter["level"] == ERROR
    assert "in failing_state_bytes" in staged.watched[1].output
    answer = staged.trigger("reset")
    assert not answer.success
    assert "MemoryError" in answer.message
    (staged.folder / "fail").unlink()
    assert staged.trigger("reset").success


def test_a_discarded_state_does_not_stay_on_a_bad_disk(rig):
    folder = rig.folder / "state"
    folder.mkdir()
    mount = 'mount -t tmpfs -o size=32m tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(folder)]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")

    def remount(option):
        enter = ["nsenter", f"--target={adapter.process.pid}", "--user", "--mount"]
        command = ["--preserve-credentials", "mount", "-o", f"remount,{option}", folder]
        subprocess.run([*enter, *command], check=True)

    def fill():
        with suppress(OSError), (disk / "filling").open("ab", buffering=0) as file:
            file.write(bytes(shutil.disk_usage(disk).free))

    def generation_after_a_restart():
        for label in ("deactivate", "cleanup", "configure", "activate"):
            assert rig.transition("adapter", label)
        return rig.settle()

    rig.start("segmenter")
    adapter = rig.start("adapter", prefix=prefix, save_period=0.0)
    rig.wait_for_nodes()
    disk = Path(f"/proc/{adapter.process.pid}/root{folder}")

    rig.adapt()
    generation = rig.adapt()
    fill()
    assert rig.trigger("roll_back").success
    assert generation_after_a_restart() == generation - 1
    fill()
    assert rig.trigger("reset").success
    assert generation_after_a_restart() == 0

    (disk / "filling").unlink()
    rig.adapt()
    rig.settle()
    remount("ro")
    answer = rig.trigger("reset")
    assert not answer.success
    assert "the next start will undo that" in answer.message
    assert rig.settle() == 0
    remount("rw")
    assert generation_after_a_restart() == 0


def test_a_second_adapter_stands_by_until_the_first_is_gone(rig):
    def watch(name):
        def note(message):
            reports.extend(s for s in message.status if s.name == f"{rig.namespace}/{name}")

        reports = []
        rig.node.create_subscription(DiagnosticArray, topic_names.DIAGNOSTICS, note, 10)
        return reports

    rig.start("segmenter")
    first = rig.start("adapter")
    rig.wait_for_nodes()
    generation = rig.adapt()
    # Under another name only so that its diagnostics can be told apart.
    rig.start("adapter", remappings=["__node:=second"])
    second = watch("second")
    rig.wait_for(lambda: second and "standing by" in second[-1].message, "it to stand by")
    assert ord(second[-1].level) == ERROR
    assert rig.status("adapter", "another adapter")["level"] == WARN
    rig.wait_for(lambda: rig.node.count_publishers(topic_names.MODEL) == 1, "one publisher")
    services = rig.node.get_service_names_and_types
    rig.wait_for(lambda: f"{rig.namespace}/second/reset" not in dict(services()), "its silence")
    assert rig.settle() == generation
    generation = rig.adapt()

    assert rig.end(first, signal.SIGTERM) == 0
    rig.wait_for(lambda: "standing by" not in second[-1].message, "it to take over")
    rig.repeat(rig.send_frame, lambda: int(rig.segmenter["model_generation"]) > generation)
    assert f"taking over: resuming generation {generation};" in rig.watched[-1].output
    assert rig.call(Trigger, "second/reset").success
