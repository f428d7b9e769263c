from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from recordings import street

from roadseg_ros.classes import ROAD_SCENE, Role
from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import read_classes, read_mapping
from roadseg_ros.io.datasets.dataset import Dataset

MAPPINGS = Path(__file__).parents[2] / "config/mappings"
IDS = np.array([[2, 2, 255, 0], [0, 1, 1, 0]], np.uint8)
COLORS = np.zeros((256, 3), np.uint8)
COLORS[:3] = ROAD_SCENE.colors
VOC = np.zeros((256, 3), np.uint8)
VOC[[1, 2, 255]] = (128, 0, 0), (0, 128, 0), (224, 224, 192)
CVAT = np.where(IDS == 255, 0, IDS)  # Nothing is unlabelled in what it exports.
ON_BLACK = np.array([(0, 0, 0), *COLORS[1:3]], np.uint8)[CVAT]
OWN = "name,r,g,b\nverge,0,255,0\nroad,0,0,255\nsky,255,0,0\n"


def paletted(indices, colors, **info):
    picture = Image.fromarray(np.array(indices, np.uint8))
    picture.putpalette(np.array(colors, np.uint8).tobytes())
    picture.info.update(info)
    return picture


def save(path, picture, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(picture, Image.Image):
        picture.save(path, **options)
    elif picture.dtype == np.uint16 and picture.ndim == 3:
        cv2.imwrite(str(path), picture[..., [2, 1, 0, 3][: picture.shape[2]]])
    else:
        Image.fromarray(picture).save(path, **options)


def make(folder, label, picture_name="a.jpg", label_name="a.png"):
    save(folder / "images" / picture_name, street(0, 4, 2))
    save(folder / "labels" / label_name, label)
    return folder


LABELS = {
    "index": IDS,
    "index in 16 bits": IDS.astype(np.uint16),
    "index saved as RGB": np.dstack([IDS] * 3),
    "index with alpha": np.dstack([IDS, np.full_like(IDS, 255)]),
    "index in an optimised palette": paletted(
        [[0, 0, 1, 2], [2, 3, 3, 2]], [(v, v, v) for v in (2, 255, 0, 1)]
    ),
    "index under PASCAL VOC's palette": paletted(IDS, VOC),
    "index in 16-bit RGB": np.dstack([IDS] * 3).astype(np.uint16),
    "index in 16-bit RGBA": np.dstack([IDS] * 3 + [np.full(IDS.shape, 65535)]).astype(np.uint16),
    "index scaled to 16 bits": IDS.astype(np.uint16) * 257,
    "index scaled to 16-bit RGB": np.dstack([IDS] * 3).astype(np.uint16) * 257,
    "colour in 16 bits": COLORS[IDS].astype(np.uint16) * 257,
    "colour in a palette with transparency": paletted(
        [[0, 0, 1, 2], [2, 3, 3, 2]], COLORS[[2, 1, 0, 1]], transparency=1
    ),
    "palette of our colours": paletted(IDS, COLORS),
    "palette with a black background": paletted(IDS, [(0, 0, 0), *COLORS[1:]]),
    "colour": COLORS[IDS],
    "colour in an optimised palette": paletted(
        [[0, 0, 1, 2], [2, 3, 3, 2]], COLORS[[2, 255, 0, 1]]
    ),
    "colour on a transparent layer": np.dstack(
        [COLORS[np.minimum(IDS, 2)], np.uint8(255) * (IDS != 255)]
    ),
}


@pytest.mark.parametrize("kind", LABELS)
def test_every_kind_of_label_image(tmp_path, kind):
    (example,) = Dataset(make(tmp_path, LABELS[kind]))
    assert example.labels.dtype == np.uint8 and np.array_equal(example.labels, IDS)
    assert (example.name, example.image.shape, example.obstacles) == ("a", (2, 4, 3), None)


def test_a_palette_that_reads_two_ways_is_refused(tmp_path):
    label = paletted(IDS % 255, [(0, 0, 0), (255, 0, 0), (0, 255, 0)])
    with pytest.raises(InputError, match=r"a\.png: its palette's indices and colours"):
        Dataset(make(tmp_path, label))[0]


@pytest.mark.parametrize("suffix", [".bmp", ".tif", ".ppm"])
@pytest.mark.parametrize("kind", ["colour", "index saved as RGB", "index in 16-bit RGB"])
def test_other_formats_of_label_image(tmp_path, kind, suffix):
    (example,) = Dataset(make(tmp_path, LABELS[kind], label_name=f"a{suffix}"))
    assert np.array_equal(example.labels, IDS)


def test_ids_past_255_in_16_bit_rgb(tmp_path):
    make(tmp_path, np.dstack([np.array([0, 257, 1000], np.uint16)[CVAT]] * 3))
    (tmp_path / "m.csv").write_text("id,class\n0,background\n257,road\n1000,sky\n")
    assert np.array_equal(Dataset(tmp_path, mapping=tmp_path / "m.csv")[0].labels, CVAT)


@pytest.mark.parametrize("own_classes", [False, True])
@pytest.mark.parametrize(
    "colors",
    [
        [(128, 64, 128), (70, 130, 180), (70, 70, 70)],
        [(254, 0, 0), (0, 254, 0), (0, 0, 254)],
        VOC[[2, 0, 1]],
    ],
)
def test_a_palette_of_other_colours_needs_a_mapping(tmp_path, colors, own_classes):
    make(tmp_path, paletted(CVAT, colors))
    if own_classes:
        (tmp_path / "classes.csv").write_text(OWN)
    with pytest.raises(InputError, match=r"a\.png: no class has its palette's colour"):
        Dataset(tmp_path)[0]
    (tmp_path / "m.csv").write_text("id,class\n0,background\n1,road\n2,sky\n")
    assert np.array_equal(Dataset(tmp_path, mapping=tmp_path / "m.csv")[0].labels, CVAT)


def test_one_foreign_colour_in_a_palette_is_not_taken_for_its_index(tmp_path):
    with pytest.raises(InputError, match=r"unknown label colour \(255, 128, 0\)"):
        Dataset(make(tmp_path, paletted(CVAT, [*COLORS[:2], (255, 128, 0)])))[0]


def test_a_black_background_is_not_taken_for_unlabelled(tmp_path):
    with pytest.raises(InputError, match=r"a\.png: it has black.*CVAT"):
        Dataset(make(tmp_path, ON_BLACK))[0]
    mapping = MAPPINGS / "black_background.csv"
    assert np.array_equal(Dataset(tmp_path, mapping=mapping)[0].labels, CVAT)
    (tmp_path / "m.csv").write_text("r,g,b,class\n0,0,255,road\n255,0,0,sky\n")
    with pytest.raises(InputError, match="it has black"):
        Dataset(tmp_path, mapping=tmp_path / "m.csv")[0]
    (tmp_path / "m.csv").write_text("r,g,b,class\n0,0,255,road\n255,0,0,sky\n0,0,0,ignore\n")
    assert Dataset(tmp_path, mapping=tmp_path / "m.csv")[0].labels[1, 0] == 255
    (tmp_path / "classes.csv").write_text(OWN.replace("verge,0,255", "background,0,0"))
    assert np.array_equal(Dataset(tmp_path, ROAD_SCENE)[0].labels, CVAT)


@pytest.mark.parametrize("label", [ON_BLACK, paletted(CVAT, [(0, 0, 0), *COLORS[1:3]])])
def test_black_is_unlabelled_if_another_label_paints_the_background(tmp_path, label):
    make(make(tmp_path, label), COLORS[IDS], "b.jpg", "b.png")
    assert np.array_equal(Dataset(tmp_path)[0].labels, np.where(CVAT == 0, 255, CVAT))


@pytest.mark.parametrize(
    ("kind", "label"),
    [("index saved as RGB", 0), ("index under PASCAL VOC's palette", 0), ("colour", 255)],
)
@pytest.mark.parametrize("black", [np.zeros((2, 4, 3), np.uint8), paletted(0 * IDS, VOC)])
def test_an_all_black_label_is_read_like_the_others(tmp_path, kind, label, black):
    make(make(tmp_path, black), LABELS[kind], "b.jpg", "b.png")
    assert (Dataset(tmp_path)[0].labels == label).all()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("kind", ["index", "colour", "palette of our colours"])
@pytest.mark.parametrize(("tag", "undo"), [(3, 180), (6, 90)])
def test_labels_and_obstacles_are_turned_by_their_exif_tags(tmp_path, kind, suffix, tag, undo):
    exif = Image.Exif()
    exif[0x0112] = tag
    save(tmp_path / "images/a.jpg", street(0, 4, 2))
    for folder, stored in (("labels", LABELS[kind]), ("obstacles", np.uint8(IDS == 2))):
        stored = stored if isinstance(stored, Image.Image) else Image.fromarray(stored)
        save(tmp_path / folder / f"a{suffix}", stored.rotate(undo, expand=True), exif=exif)
    (example,) = Dataset(tmp_path)
    assert np.array_equal(example.labels, IDS) and np.array_equal(example.obstacles, IDS == 2)


def test_linked_subfolders_are_read_once_each(tmp_path, caplog):
    elsewhere, folder = make(tmp_path / "disk", IDS), tmp_path / "set"
    make(folder, IDS, "run/b.jpg", "Run/b.png")
    for kind in ("images", "labels"):
        (folder / kind / "linked").symlink_to(elsewhere / kind)
    for name, target in {"latest": "run", "run/loop": "..", "up": "..", "gone": "nowhere"}.items():
        (folder / "images" / name).symlink_to(target)
    (folder / "images/self").symlink_to("self")
    (elsewhere / "images/up").symlink_to("..")
    (elsewhere / "images/back").symlink_to(folder / "images")
    assert [example.name for example in Dataset(folder)] == ["linked/a", "run/b"]
    assert "gone: this link leads nowhere" in caplog.text


def test_two_subfolders_may_share_their_labels(tmp_path):
    save(make(tmp_path, IDS, "day/a.jpg", "day/a.png") / "images/dim/a.jpg", street(1, 4, 2))
    (tmp_path / "labels/dim").symlink_to("day")
    assert [example.name for example in Dataset(tmp_path)] == ["day/a", "dim/a"]


def test_letter_case_stray_files_and_order(tmp_path):
    make(tmp_path, IDS, "F10.JPG", "f10.PNG")
    make(tmp_path, IDS, "f9.v2.jpeg", "f9.v2_mask.png")
    for name in ["images/._F10.JPG", "images/Thumbs.db", "labels/notes.txt", "README"]:
        (tmp_path / name).write_text("stray")
    save(tmp_path / "images/.ipynb_checkpoints/f9.png", IDS)
    save(tmp_path / "labels/unused.png", IDS)
    (tmp_path / "images").rename(tmp_path / "Images")
    dataset = Dataset(tmp_path)
    assert [example.name for example in dataset] == ["f9.v2", "F10"]
    assert (len(dataset), dataset[-1].name, dataset[:1][0].name) == (2, "F10", "f9.v2")


def test_a_grey_picture_becomes_bgr(tmp_path):
    save(make(tmp_path, IDS, "a.png") / "images/a.png", IDS)
    assert np.array_equal(Dataset(tmp_path)[0].image, np.dstack([IDS] * 3))


@pytest.mark.parametrize(
    ("label", "name", "message"),
    [
        (IDS, "b.png", r"a\.jpg: its label image .*a\.png is missing"),
        (IDS, "a.jpg", r"a\.png is missing"),
        (IDS[:, :3], "a.png", r"a\.png: its size 3×2 differs from the 4×2 of .*a\.jpg"),
        (IDS | 4, "a.png", r"a\.png: unknown label value 4"),
        (COLORS[IDS] // 2, "a.png", r"a\.png: unknown label colour \(127, 0, 0\)"),
    ],
)
def test_a_bad_label_names_the_file(tmp_path, label, name, message):
    with pytest.raises(InputError, match=message):
        list(Dataset(make(tmp_path, label, label_name=name)))


def test_ambiguous_pairs_and_missing_folders(tmp_path):
    with pytest.raises(InputError, match="images/ and labels/"):
        Dataset(tmp_path)
    make(make(tmp_path / "one", IDS), IDS, picture_name="a.png")
    with pytest.raises(InputError, match="could label both"):
        Dataset(tmp_path / "one")
    make(make(tmp_path / "two", IDS), IDS, label_name="a.bmp")
    with pytest.raises(InputError, match="could label it"):
        Dataset(tmp_path / "two")


def test_a_truncated_label_names_the_file(tmp_path):
    path = make(tmp_path, IDS) / "labels/a.png"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"a\.png: .*truncated"):
        Dataset(tmp_path)[0]


@pytest.mark.parametrize("marks", [np.uint8(255) * (IDS == 0), IDS == 0, COLORS[IDS] * [0, 1, 0]])
def test_the_obstacles_folder(tmp_path, marks):
    save(make(tmp_path, IDS) / "obstacles/a.png", marks.astype(np.uint8))
    assert np.array_equal(Dataset(tmp_path)[0].obstacles, IDS == 0)


@pytest.mark.parametrize(
    "name",
    [
        "obstacles/a.jpg",
        "obstacles/a.webp",
        "obstacles/a_obstacles.png",
        "Obstacles/A_Obstacle.JPEG",
        "labels/a_obstacles.png",
    ],
)
def test_obstacle_images_as_people_name_them(tmp_path, name, caplog):
    marks = cv2.circle(np.zeros((60, 80), np.uint8), (37, 29), 15, 255, -1)
    save(make(tmp_path, 0 * marks) / "images/a.jpg", street(0, 80, 60))
    save(tmp_path / name, marks)
    assert np.array_equal(Dataset(tmp_path)[0].obstacles, marks > 0) and not caplog.text


def test_obstacle_images_that_cannot_be_used_are_named(tmp_path, caplog):
    save(make(tmp_path, IDS) / "obstacles/a-cars.png", IDS)
    assert Dataset(tmp_path)[0].obstacles is None
    assert "a-cars.png is no picture's obstacle image" in caplog.text
    save(tmp_path / "obstacles/a.jpg", np.ones_like(IDS))
    with pytest.raises(InputError, match=r"a\.jpg: its marks are too dark"):
        Dataset(tmp_path)[0]


def test_roles_come_from_the_table_the_names_or_the_caller(tmp_path):
    (make(tmp_path, IDS) / "classes.csv").write_text(
        "name,r,g,b,Role\nverge,0,1,0,\nroad,0,2,0\nsky,0,3,0,\n"
        "Lane,0,4,0,Driveable\ncar,0,5,0, obstacle\nceiling,0,6,0,sky\n"
    )
    classes = Dataset(tmp_path).classes
    assert (classes.drivable, classes.sky, classes.ids(Role.OBSTACLE)) == ([1, 3], [2, 5], [4])
    assert Dataset(tmp_path, drivable=["verge"]).classes.drivable == [0]
    (tmp_path / "m.csv").write_text("id,class,obstacle\n0,background,yes\n")
    with pytest.raises(InputError, match="line 2: an obstacle cannot be background"):
        Dataset(tmp_path, mapping=tmp_path / "m.csv", drivable=["background"])


def test_a_class_with_the_obstacle_role_marks_obstacles(tmp_path):
    table = OWN.replace("r,g,b", "r,g,b,role").replace("0,255,0", "0,255,0,obstacle")
    (make(tmp_path, IDS) / "classes.csv").write_text(table)
    assert np.array_equal(Dataset(tmp_path)[0].obstacles, IDS == 0)


def test_own_classes_leave_other_colours_unlabelled(tmp_path, caplog):
    label = COLORS[IDS]
    label[IDS == 255] = (9, 8, 7)
    (make(tmp_path, label) / "classes.csv").write_text(OWN)
    dataset = Dataset(tmp_path)
    assert dataset.classes.names == ("verge", "road", "sky")
    assert np.array_equal(dataset[0].labels, IDS)
    assert "a.png: no class has the colour (9, 8, 7)" in caplog.text
    with pytest.raises(InputError, match="give a mapping"):
        Dataset(tmp_path, ROAD_SCENE)


def test_a_mapping_by_name_merges_own_classes(tmp_path):
    (make(tmp_path, COLORS[IDS]) / "classes.csv").write_text(OWN)
    (tmp_path / "map.csv").write_text("name,class\nverge,road\nroad,road\nsky,ignore\n")
    dataset = Dataset(tmp_path, mapping=tmp_path / "map.csv")
    assert dataset.classes == ROAD_SCENE
    assert dataset[0].labels.tolist() == [[255, 255, 255, 1], [1, 1, 1, 1]]


def test_cityscapes_as_it_is_published(tmp_path):
    ids = np.array([[23, 23, 1, 11], [26, 7, 7, 8]], np.uint8)
    make(tmp_path, ids, "ulm/ulm_1_leftImg8bit.png", "ulm/ulm_1_gtFine_labelIds.png")
    save(tmp_path / "labels/ulm/ulm_1_gtFine_color.png", COLORS[IDS])
    (example,) = Dataset(tmp_path, mapping=MAPPINGS / "cityscapes.csv")
    assert np.array_equal(example.labels, IDS)
    assert np.array_equal(example.obstacles, ids == 26)


def test_camvid_as_it_is_published(tmp_path):
    sky, void, wall, car = (128, 128, 128), (0, 0, 0), (64, 192, 0), (64, 0, 128)
    road, lane, pavement = (128, 64, 128), (128, 0, 192), (0, 0, 192)
    label = np.array([[sky, sky, void, wall], [car, road, lane, pavement]], np.uint8)
    (example,) = Dataset(make(tmp_path, label, "a.png", "a_L.png"), None, MAPPINGS / "camvid.csv")
    assert np.array_equal(example.labels, IDS)
    assert np.argwhere(example.obstacles).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + OWN.replace("\n", "\r\n"),
        OWN.replace(",", ";"),
        OWN.replace("r,g,b", "r,g,b,note").replace("0,255,0", '0,255,0,"two\nlines"'),
        OWN.replace(",", "\t").upper(),
        "My classes,,,\n,,,\n" + OWN.replace("\n", "\n\n").replace(",", " , "),
        OWN.replace("255", "255.0").replace("r,g,b", "Red,Green,Blue"),
        'id,b,g,r,name,note\n0,0,255,0,"verge","a, b"\n# x\n1,255,0,0,road\n2,0,0,255,sky,',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "c.csv").write_bytes(text.encode())
    classes = read_classes(tmp_path / "c.csv")
    assert (classes.names, classes.colors) == (("verge", "road", "sky"), ROAD_SCENE.colors)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("verge,0,255,0\nroad,0,0,255", "no header"),
        (OWN + "mud,1,2,300", "line 5: b must be a whole number from 0 to 255, not '300'"),
        (OWN + "mud,0,0,255", "line 5: 'road' already has the colour"),
        (OWN + "mud", "line 5: 'mud' needs a colour"),
        (OWN + "mud,1,2,3,4", "line 5: there are more cells"),
        (OWN + "mud\x1b,1,2,3", "line 5: .* printable"),
        ("name,r,g,b\n", "no rows"),
        (OWN.replace("road", '"road'), "line 3: a quote is never closed"),
        ("name,r,g,b,role\nmud,1,2,3,yes", "line 2: role must be one of drivable, sky.*'yes'"),
        (OWN + "Road,1,2,3", "names must differ"),
        ("id,name,r,g,b\n1,a,0,0,0", "line 2: ids must count up"),
        (OWN + "forêt,1,2,3", "UTF-8"),
    ],
)
def test_bad_classes_name_the_cause(tmp_path, text, message):
    (tmp_path / "c.csv").write_bytes(text.encode("latin-1"))
    with pytest.raises(InputError, match=rf"c\.csv.*{message}"):
        read_classes(tmp_path / "c.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,raod,", "not 'raod'"),
        ("1,,", "not ''"),
        ("1,road,yes", "an obstacle cannot be road"),
        ("1,sky,maybe", "obstacle must be"),
        ("0,sky,", "an earlier line gives 0"),
        (",sky,", "give an id"),
    ],
)
def test_a_bad_mapping_names_the_line(tmp_path, row, message):
    (tmp_path / "m.csv").write_text(f"id,class,obstacle\n0,road,\n{row}\n")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_mapping(tmp_path / "m.csv", ROAD_SCENE)


def test_real_data_sets(data):
    example = Dataset(data / "paved-dusk")[50]
    for folder, ours in (("labels", example.labels), ("obstacles", example.obstacles * 255)):
        path = data / "paved-dusk" / folder / f"{example.name}.png"
        assert np.array_equal(ours, cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
    msrc = Dataset(data / "msrc-test")
    assert (len(msrc), len(msrc.classes)) == (256, 21)
    for example in msrc[::16]:
        rgb = cv2.imread(str(data / f"msrc-test/labels/{example.name}.png"))[..., ::-1]
        for label, color in enumerate(msrc.classes.colors):
            assert np.array_equal(example.labels == label, (rgb == color).all(axis=2))
