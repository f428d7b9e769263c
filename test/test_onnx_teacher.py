import numpy as np
import pytest

from roadseg_ros import AdaptiveSegmenter, AdaptSettings, InputError, Model
from roadseg_ros.adaptation.sources.onnx_teacher import OnnxTeacher
from roadseg_ros.classes import BACKGROUND, ROAD, ROAD_SCENE, SKY
from roadseg_ros.demo.scene import LOOKS, Scene

onnx = pytest.importorskip("onnx", reason="needs the dev extra")
RED_IS_ROAD = "id,class\n0,road\n1,background\n2,sky\n"
STRIPES = np.repeat(np.eye(3, dtype=np.uint8) * 255, 80, axis=0)[:, None].repeat(320, axis=1)
PLANAR, TEN = "float[1,3,48,64] x", "k = Constant<value=float {10.0}>()"


def write(folder, takes=PLANAR, gives="float", body=f"{TEN} y = Mul(x, k)", table=RED_IS_ROAD):
    """A network whose classes are red, green and blue."""
    text = f'<ir_version: 8, opset_import: ["" : 13]> net ({takes}) => ({gives}[] y) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), folder / "net.onnx")
    if table:
        (folder / "net.csv").write_text(table)
    return str(folder / "net.onnx")


def votes(path, **settings):
    """For the blue, the green and the red stripe."""
    teacher = OnnxTeacher(ROAD_SCENE, AdaptSettings(teacher_model=path, **settings))
    return teacher.votes(STRIPES)[:, 10::20, 40].T


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"takes": "float[N,3,H,W] x", "body": "y = Identity(x)"},
        {"takes": "uint8[1,48,64,3] x", "body": "y = Cast<to=1>(x)"},
        {"gives": "int64", "body": "y = ArgMax<axis=1, keepdims=0>(x)"},
        {"gives": "int64", "body": "y = ArgMax<axis=1>(x)"},
    ],
    ids=["logits", "probabilities", "bytes", "labels", "labels-in-a-plane"],
)
def test_each_usual_form_of_network_teaches(tmp_path, form):
    said = votes(write(tmp_path, **form))
    assert said[[0, 1, 2], [SKY, BACKGROUND, ROAD]] == pytest.approx([0.98] * 3, abs=0.01)
    assert votes(write(tmp_path, **form), teacher_bgr=True)[0].argmax() == ROAD


def test_the_scale_reaches_the_network(tmp_path):
    path = write(tmp_path, body="y = Neg(x)")
    others = np.exp(-np.array([(1 - 0.485) / 0.229, -0.456 / 0.224, -0.406 / 0.225]))
    expected = (others / others.sum() + 0.01) / 1.03
    assert votes(path, teacher_scale="imagenet")[2, [ROAD, BACKGROUND, SKY]] == pytest.approx(
        expected, abs=1e-4
    )


def scale_found(folder, road, width, **settings):
    """For a network that calls road whatever has a green value within `width` of `road`."""
    body = (
        "i = Constant<value=int64[1] {1}>() g = Gather<axis=1>(x, i) "
        f"r = Constant<value=float {{{road}}}>() d = Sub(g, r) a = Abs(d) "
        f"w = Constant<value=float {{{width}}}>() y = Less(a, w)"
    )
    path = write(folder, gives="bool", body=body, table="id,class\n0,background\n1,road\n")
    settings = AdaptSettings(teacher_model=path, batch=1, particles=1, **settings)
    stream = AdaptiveSegmenter(Model.load(), settings)
    stream.process(Scene().render(0, LOOKS[0])[0])
    return stream.adapter.sources[0].scale


@pytest.mark.parametrize(
    ("scale", "offset", "spread"),
    [("unit", 0, 255), ("signed", 127.5, 127.5), ("bytes", 0, 1), ("imagenet", 116.3, 57.1)],
)
def test_the_scale_is_found_by_trial(tmp_path, scale, offset, spread):
    frame, labels = Scene().render(0, LOOKS[0])
    network = (np.median(frame[labels == ROAD, 1]) - offset) / spread, 10 / spread
    assert scale_found(tmp_path, *network) == scale
    assert scale_found(tmp_path, *network, teacher_scale="signed") == "signed"


def test_a_scale_at_which_everything_is_road_is_not_chosen(tmp_path):
    assert scale_found(tmp_path, 130.0, 125.0) == "unit"


def test_a_network_says_nothing_of_what_it_cannot_tell_apart(tmp_path):
    red = "i = Constant<value=int64[1] {0}>() y = Gather<axis=1>(x, i)"
    blue, _, road = votes(write(tmp_path, body=red, table="id,class\n0,background\n1,road\n"))
    assert blue[SKY] == blue[BACKGROUND] > 50 * blue[ROAD]
    assert road[ROAD] > 0.95
    blue, _, road = votes(write(tmp_path, body=red, table="id,class\n0,ignore\n1,road\n"))
    assert blue == pytest.approx([1 / 3] * 3) and road[ROAD] > 0.95


@pytest.mark.parametrize(
    ("form", "why"),
    [
        ({"takes": "float[1,1,48,64] x"}, "one colour picture"),
        ({"takes": f"{PLANAR}, float[1] z"}, "one colour picture"),
        ({"takes": "float[1,3,9000,9000] x"}, "the limit is 4096"),
        ({"takes": "float[4,3,48,64] x"}, "cannot be run"),
        ({"body": "y = GlobalAveragePool(x)"}, "no map of scores"),
        ({"body": "s = Constant<value=int64[3] {1,6,1536}>() y = Reshape(x, s)"}, "no map"),
        ({"body": "n = Neg(x) y = Sqrt(n)"}, "not finite"),
        ({"table": None}, r"net\.csv is missing"),
        ({"table": "id,class\n0,road\n1,sky\n"}, "no line for the teacher's class 2"),
        ({"table": RED_IS_ROAD + "7,road\n"}, "id 7, but the teacher's are 0 to 2"),
        ({"table": "id,class\n0,tarmac\n"}, "not 'tarmac'"),
        ({"table": "id,class\n0,void\n1,void\n2,void\n"}, "none of the teacher's classes"),
    ],
)
def test_what_is_unsuitable_is_named(tmp_path, form, why):
    with pytest.raises(InputError, match=why):
        votes(write(tmp_path, **form))


def test_a_missing_or_foreign_file_is_named(tmp_path):
    path = tmp_path / "NET.ONNX"
    with pytest.raises(InputError, match=r"NET\.ONNX is missing"):
        votes(str(path))
    path.write_text("version https://git-lfs")
    with pytest.raises(InputError, match="cannot load it"):
        votes(str(path))
    with pytest.raises(InputError, match=r"ends in \.onnx"):
        AdaptSettings(teacher_mapping="net.csv")


def test_naming_the_file_is_enough_to_be_taught(tmp_path):
    settings = AdaptSettings(teacher_model=write(tmp_path), batch=1, particles=1)
    stream = AdaptiveSegmenter(Model.load(), settings)
    stream.process(Scene().render(0, LOOKS[0])[0])
    assert stream.sources["teacher"] == "in use"
    assert stream.adapter.status.generation == 1
