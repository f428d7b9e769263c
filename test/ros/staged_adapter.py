"""The real adapter node, with faults that a test stages by making files in $STAGE.

`hold` keeps the next update from ending until a service is called, and `held` says that it waits.
`fail` makes saving raise an error that nothing expects.
"""

import os
import threading
from pathlib import Path

from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.nodes import adapter_node
from roadseg_ros.nodes.support.worker import Worker

STAGE = Path(os.environ["STAGE"])
learn, state_bytes, forget_offers = Adapter.learn, Adapter.state_bytes, Worker.forget_offers
called = threading.Event()


def held_learn(self, keyframe):
    predictor = learn(self, keyframe)
    if predictor is not None and (STAGE / "hold").exists():
        called.clear()
        (STAGE / "hold").replace(STAGE / "held")
        called.wait()
        (STAGE / "held").unlink()
    return predictor


def noticed_forget_offers(self):
    forget_offers(self)
    called.set()


def failing_state_bytes(self):
    if (STAGE / "fail").exists():
        raise MemoryError("staged")
    return state_bytes(self)


Adapter.learn, Adapter.state_bytes = held_learn, failing_state_bytes
Worker.forget_offers = noticed_forget_offers
adapter_node.main()
