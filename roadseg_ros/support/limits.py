"""Sizes past which input is refused."""

from roadseg_ros.errors import InputError

MAX_PIXELS = 40_000_000  # An 8K frame has 33 million.
MAX_SIDE = 16_384
MAX_MODEL_BYTES = 512 * 2**20  # A model or an adaptation state, packed or unpacked.
MAX_NETWORK_BYTES = 16 * 2**20  # The ONNX graph inside a model.
MAX_PREDICTOR_BYTES = 64 * 2**20  # What the segmenter takes from the model topic.


def check_size(width: int, height: int) -> None:
    """Raise InputError for an empty frame or one past the limits."""
    if width < 1 or height < 1:
        raise InputError(f"the frame is empty ({width}x{height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise InputError(
            f"a {width}x{height} frame is past the size limit of "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a side"
        )
