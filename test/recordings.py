"""Pictures, camera messages, videos and bags for the tests, made without the package's help."""

from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

BAYER = [f"bayer_{pattern}" for pattern in ("rggb", "bggr", "gbrg", "grbg")]
FAMILIES = ["mono", "bgr", "rgb", "bgra", "rgba", *BAYER]
YUV = ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24"]
ENCODINGS = [f"{name}{bits}" for name in FAMILIES for bits in (8, 16)] + ["8UC1", "8UC3", *YUV]


def street(seed=0, width=160, height=120):
    """Blue sky over green verges and a grey road, in BGR."""
    picture = np.full((height, width, 3), (50, 120, 60), np.uint8)
    picture[: height * 2 // 5] = (245, 190, 140)
    corners = np.array([(0.1, 1), (0.45, 0.4), (0.55, 0.4), (0.9, 1)]) * (width, height)
    cv2.fillConvexPoly(picture, corners.astype(np.int32), (105, 105, 110))
    noise = np.random.default_rng(seed).integers(0, 10, (height, width, 1), np.uint8)
    return cv2.GaussianBlur(picture + noise, (0, 0), 1)


def _yuv(picture):
    b, g, r = np.moveaxis(picture / 255, 2, 0)
    luma = 0.299 * r + 0.587 * g + 0.114 * b
    planes = 16 + 219 * luma, 128 + 224 * (b - luma) / 1.772, 128 + 224 * (r - luma) / 1.402
    return [np.rint(plane).astype(np.uint8) for plane in planes]


def _planes(picture, encoding):
    """The 8-bit samples of each plane, and its step as a multiple of the first plane's."""
    channel = dict(zip("bgr", np.moveaxis(picture, 2, 0)), a=np.full_like(picture[..., 0], 255))
    family = {"8UC1": "mono", "8UC3": "bgr"}.get(encoding, encoding.rstrip("816"))
    if encoding in YUV:
        y, u, v = _yuv(picture)
        if encoding == "nv24":
            return [(y, 1), (np.dstack([u, v]), 2)]
        if encoding.startswith("nv"):
            return [(y, 1), (np.dstack([u, v] if encoding == "nv12" else [v, u])[::2, ::2], 1)]
        chroma = np.dstack([u, v])[:, ::2].reshape(y.shape)
        return [(np.dstack([chroma, y] if encoding in ("yuv422", "uyvy") else [y, chroma]), 1)]
    if family == "mono":
        return [(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), 1)]
    if family in BAYER:
        mosaic = np.empty_like(channel["g"])
        for place, letter in enumerate(family[-4:]):
            sites = np.s_[place // 2 :: 2, place % 2 :: 2]
            mosaic[sites] = channel[letter][sites]
        return [(mosaic, 1)]
    return [(np.dstack([channel[letter] for letter in family]), 1)]


def image_fields(picture, encoding="bgr8", padding=0, spare=0, big_endian=False, bits=16):
    """The fields of the Image message in which a driver would send a BGR picture."""
    planes = []
    for samples, steps in _planes(picture, encoding):
        if encoding.endswith("16"):
            samples = np.rint(samples * ((2**bits - 1) / 255))
            samples = samples.astype(">u2" if big_endian else "<u2")
        rows = samples.reshape(len(samples), -1).view(np.uint8)
        planes.append(np.pad(rows, ((0, 0), (0, padding * steps)), constant_values=255))
    return SimpleNamespace(
        height=picture.shape[0],
        width=picture.shape[1],
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=planes[0].shape[1],
        data=b"".join(plane.tobytes() for plane in planes) + b"\xff" * spare,
    )


def compressed_fields(picture, format="jpeg", suffix=".jpg"):
    return SimpleNamespace(format=format, data=cv2.imencode(suffix, picture)[1].tobytes())


def write_folder(folder, count=3, **size):
    folder.mkdir(parents=True)
    for number in range(count):
        cv2.imwrite(str(folder / f"frame{number}.png"), street(number, **size))
    return folder


def write_video(path, pictures, rate=20):
    codec = cv2.VideoWriter_fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(path), codec, rate, pictures[0].shape[1::-1])
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return path


def numbered(number):
    """A street whose sky tells `number`, below 64, even after lossy compression."""
    picture = np.roll(street(), 2 * number, axis=1)
    for bit in range(6):
        picture[:16, 16 * bit : 16 * bit + 16] = 255 * (number >> bit & 1)
    return picture


def number_of(picture):
    number = sum(int(picture[8, 16 * bit + 8, 1] > 127) << bit for bit in range(6))
    assert cv2.absdiff(picture, numbered(number)).mean() < 5, "not a picture that was recorded"
    return number


_QUIET = {"libx265": {"x265-params": "log-level=none"}, "libsvtav1": {"preset": "12"}}


def encode_video(path, times_ms, codec="libx264", sound_ms=None, **options):
    """A video of numbered pictures at these times, with silence over the range `sound_ms`."""
    with av.open(str(path), "w") as container:
        if sound_ms:
            sound = container.add_stream("aac", 8000, layout="mono")
        stream = container.add_stream(codec, 25, {"g": "10", **_QUIET.get(codec, {}), **options})
        stream.width, stream.height = 160, 120
        if path.suffix != ".avi":
            stream.codec_context.time_base = Fraction(1, 1000)
        if sound_ms:
            samples = np.zeros((1, 8 * len(sound_ms)), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 8 * sound_ms.start
            container.mux(sound.encode(silence) + sound.encode())
        for number, time in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(numbered(number), "bgr24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def video_packets(count, codec="libx264", **options):
    """The number and the bytes of each numbered picture, in the order that an encoder sends."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = 160, 120, "yuv420p"
    encoder.time_base = Fraction(1, 10)
    encoder.options = {"g": "10", "bf": "0", "sc_threshold": "0"} | _QUIET.get(codec, {}) | options
    packets = []
    for number in range(count):
        frame = av.VideoFrame.from_ndarray(numbered(number), "bgr24")
        frame.pts = number
        packets += encoder.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in packets + encoder.encode()]


def typed_fields(kind, definition, **fields):
    """Fields for `write_bag` of a type that ROS does not ship. It adds the header or the stamp."""
    return SimpleNamespace(kind=kind, definition=definition.replace(", ", "\n"), **fields)


def ffmpeg_packet(pts, data, encoding="libx264"):
    return typed_fields(
        "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
        "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, "
        "uint8 flags, bool is_bigendian, uint8[] data",
        **{"width": 160, "height": 120, "flags": 0, "is_bigendian": False},
        encoding=encoding,
        pts=pts,
        data=data,
    )


def foxglove_video(_, data, format="h264"):
    return typed_fields(
        "foxglove_msgs/msg/CompressedVideo",
        "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format",
        data=data,
        format=format,
    )


def write_bag(path, topics, storage="MCAP", compression="NONE", stamps=None, start=100):
    """Record each topic's list of fields at 10 Hz. A path that ends in .bag gets a ROS 1 bag.

    `start` is the second at which all topics begin, or a dict of each one's.
    """
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if ros1:
        writer = rosbag1.Writer(path)
        if compression != "NONE":
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    with writer:
        for topic, messages in topics.items():
            compressed = hasattr(messages[0], "format")
            kind = "sensor_msgs/msg/CompressedImage" if compressed else "sensor_msgs/msg/Image"
            if hasattr(messages[0], "kind"):
                kind = messages[0].kind
                store.register(get_types_from_msg(messages[0].definition, kind))
            first = start[topic] if isinstance(start, dict) else start
            connection = writer.add_connection(topic, kind, typestore=store)
            for number, fields in enumerate(messages):
                time = first * 10**9 + number * 10**8
                stamp = divmod(time - 7 if stamps is None else stamps[number], 10**9)
                header = store.types["std_msgs/msg/Header"](
                    *([number] if ros1 else []),
                    store.types["builtin_interfaces/msg/Time"](*stamp),
                    "front",
                )
                values = {**vars(fields), "data": np.frombuffer(fields.data, np.uint8)}
                values |= {"header": header, "timestamp": header.stamp, "frame_id": "front"}
                message = store.types[kind](*(values[name] for name, _ in store.fielddefs[kind][1]))
                writer.write(connection, time, serialize(message, kind))
    return path
