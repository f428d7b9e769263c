"""`Segmenter.segment` beside the lightest common networks."""

import io

import cv2

from benchmarks.timing import onnx_session, pictures, side_by_side
from benchmarks.twinlite import TwinLiteNet
from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.frame.picture import HEIGHT, WIDTH
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import AdaptSettings, SegmentSettings

HD = (1280, 720)
SIZES = ((640, 480), HD, (1920, 1080), (3840, 2160))


def lraspp(width, height):
    """The network alone: its time leaves out resizing, normalising and making a mask."""
    import torch
    from torchvision.models.segmentation import lraspp_mobilenet_v3_large

    model = lraspp_mobilenet_v3_large(weights=None, weights_backbone=None, num_classes=3).eval()
    tensor, file = torch.rand(1, 3, height, width), io.BytesIO()
    torch.onnx.export(model, tensor, file, dynamo=False, input_names=["image"])
    session, feed = onnx_session(file.getvalue()), {"image": tensor.numpy()}
    return lambda frame: session.run(None, feed)


def twinlite(frame):
    """Likewise the network alone."""
    peer = TwinLiteNet()
    feed = peer.feed(frame)
    return lambda frame: peer.session.run(None, feed)


def adapted(frames, particles):
    stream = AdaptiveSegmenter(Model.load(), AdaptSettings(particles=particles))
    for frame in frames:
        stream.process(frame)
    assert stream.adapter.status.guard == "ok"
    return stream.segmenter.segment


def rows(data):
    """(what, beside, measured, target) for each row of the table."""
    drive, dashcam = pictures(data, "paved-dusk")[:60], pictures(data, "dashcam", 6)
    ours = {"frozen": Segmenter.load().segment} | {n: adapted(drive, n) for n in (16, 1, 32)}
    usual = {"LR-ASPP MobileNetV3-Large at 640×360": (lraspp(640, 360), "25×; the goal is 40×")}
    others = {
        f"LR-ASPP at our {WIDTH}×{HEIGHT}": (lraspp(WIDTH, HEIGHT), "10×"),
        "TwinLiteNet at 640×360": (twinlite(dashcam[0]), "60×"),
    }
    two = Segmenter.load(settings=SegmentSettings(threads=2))
    for size in SIZES:
        frames = [cv2.resize(frame, size, interpolation=cv2.INTER_CUBIC) for frame in dashcam]
        networks = usual | others if size == HD else usual
        jobs = ours | {name: job for name, (job, _) in networks.items()}
        ms = {name: 1e3 * seconds for name, seconds in side_by_side(jobs, frames).items()}
        what = f"`Segmenter.segment`, {size[0]}×{size[1]}, one thread: {ms['frozen']:.2f} ms"
        for name, (_, target) in networks.items():
            ratios = f"frozen {ms[name] / ms['frozen']:.1f}×, adapted {ms[name] / ms[16]:.1f}×"
            yield what, f"{name}: {ms[name]:.1f} ms", ratios, target if size == HD else ""
            what = "The same"
        if size == HD:
            ratio = f"{ms[32] / ms[1]:.2f}× the time"
            yield "The same with 32 particles", "One particle", ratio, "at most 1.3×"
        if size in (HD, SIZES[-1]):
            cv2.setNumThreads(2)
            ratio = ms["frozen"] / (1e3 * side_by_side({2: two.segment}, frames)[2])
            cv2.setNumThreads(1)
            yield "The same on two threads", "One thread", f"{ratio:.2f}×", ""
