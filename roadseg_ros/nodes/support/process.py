"""A node as a process: it starts itself, and SIGINT or SIGTERM end it cleanly at any moment."""

from __future__ import annotations

import gc
import importlib
import os
import re
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from roadseg_ros.errors import InputError, MissingExtraError
from roadseg_ros.install.workspace import require_wheels
from roadseg_ros.nodes.tuning import tune_this_process

BAD_SETTINGS = 2  # The exit status after which a restart is pointless.


def require_ros() -> None:
    """Raise MissingExtraError unless rclpy can be imported."""
    try:
        importlib.import_module("rclpy")
    except ImportError as error:
        raise MissingExtraError(
            f"this needs ROS 2 ({error}): source its setup.bash or, on a machine without ROS, "
            "run pip install '.[ros]' in the roadseg_ros folder"
        ) from error


def on_stop_signal(action: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def run(module: str, name: str) -> NoReturn:
    """Run the `ManagedNode` class `name` of `module`, which is imported once signals are safe."""
    on_stop_signal(lambda: _leave(0))
    tune_this_process()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        require_ros()
        require_wheels()
        _spin(module, name)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        _leave(BAD_SETTINGS)
    _leave(0)


def _spin(module: str, name: str) -> None:
    import rclpy
    from rclpy.exceptions import ParameterException
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    node_class = getattr(importlib.import_module(module), name)
    stops: list[bool] = []
    on_stop_signal(lambda: stops.append(True))
    try:
        # rclpy's own handlers would shut the context down under a callback that is publishing.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # rclpy has no public name for what it raises here.
        raise InputError(_explain_arguments(error)) from error
    try:
        node = node_class()
    except ParameterException as error:  # One of rclpy's own, such as use_sim_time.
        raise InputError(str(error)) from error

    def release() -> None:
        node.destroy_node()
        rclpy.shutdown()

    def abandon() -> None:
        try:
            release()
        finally:
            _leave(0)

    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        # Compiling cannot be interrupted by an exception, and there is nothing to save yet.
        on_stop_signal(abandon)
        if not stops:
            node.start()
        on_stop_signal(lambda: stops.append(True))
        gc.freeze()  # Or each full collection would walk through all of numba, and delay a frame.
        while not stops:
            executor.spin_once()  # The diagnostics timer bounds each wait.
        node.close()
    finally:
        release()


def _explain_arguments(error: RuntimeError) -> str:
    reason = re.sub(r", at \S+\.c:\d+", "", str(error))  # Places in rcl's own source.
    if "near line" in reason:
        reason += ". The file must be valid YAML, indented with spaces and not with tabs"
    return reason


def _leave(status: int) -> NoReturn:
    """Exit without waiting for a worker thread that may be deep in an update."""
    sys.stderr.flush()
    os._exit(status)
