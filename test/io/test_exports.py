import base64
import json
import shutil
from pathlib import Path

import cv2
import exports
import numpy as np
import pytest
from exports import WRITERS, paint, write

from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.errors import InputError
from roadseg_ros.io.datasets.dataset import Dataset

MAPPINGS = Path(__file__).parents[2] / "config/mappings"
IMAGE = np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8)
POLYGONS = [
    ("Path", [[30, 20], [50, 20], [79, 59], [10, 59]]),
    ("lawn", [[0, 20], [29, 20], [9, 59], [0, 59]]),
    ("car", [[36, 30], [46, 30], [46, 38], [36, 38]]),
]
PAGES = [("f.rf.2", IMAGE, POLYGONS), ("f.rf.3", IMAGE, []), ("f.rf.10", IMAGE, POLYGONS[:1])]
# The lawn, as pycocotools packs it.
PACKED = "d0X1d0000000000000000000O1N2N2N2N2N2N2N2N2N2N2N2N2N2N2N2N2N2N2NVm2"
each_format = pytest.mark.parametrize("export", WRITERS)


def names(dataset, index=0):
    """Each pixel's class name, or ? if it is unlabelled."""
    return np.array([*dataset.classes.names, *"?" * 255])[dataset[index].labels]


def drawn(undrawn, polygons=POLYGONS):
    return np.array([undrawn, "path", "lawn", "car"])[paint(IMAGE, polygons)]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@each_format
@pytest.mark.parametrize("undrawn", [None, "background", "unlabelled"])
def test_every_format_gives_the_same_labels(tmp_path, export, undrawn):
    export(tmp_path, PAGES)
    write(tmp_path / "notes.json", {"weather": "dry"})
    dataset = Dataset(tmp_path, undrawn=undrawn)
    undrawn = undrawn or ("unlabelled" if export in WRITERS[:2] else "background")
    expected = drawn(undrawn.replace("unlabelled", "?"))
    assert np.array_equal(names(dataset), expected) and np.array_equal(dataset[0].image, IMAGE)
    assert [example.name[-2:] for example in dataset] == [".2", "10"]
    assert [path.name for path in dataset.unlabelled] == ["f.rf.3.png"]
    assert dataset.classes.names[0] == "background" and len(set(dataset.classes.colors)) == 4
    assert "2 labelled pictures, 1 unlabelled" in dataset.describe()
    assert f"undrawn areas are {undrawn}" in dataset.describe()


@each_format
def test_a_zip_file_and_a_mapping_by_name(tmp_path, export):
    export(tmp_path / "set", PAGES)
    packed = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "set")
    write(tmp_path / "m.csv", "id,name,class,obstacle\n1,path,road,\n0,car,background,yes\n")
    with pytest.raises(InputError, match=r"m\.csv: no row has the name 'lawn'"):
        Dataset(packed, mapping=tmp_path / "m.csv")
    edit(tmp_path / "m.csv", "yes", "yes\n,Lawn,ignore,\n,sea,sky,")
    dataset = Dataset(packed, mapping=tmp_path / "m.csv")
    assert dataset.classes == ROAD_SCENE
    assert np.array_equal(names(dataset) == "road", drawn("") == "path")
    assert np.array_equal(dataset[0].obstacles, drawn("") == "car")


@each_format
def test_an_export_without_its_pictures(tmp_path, export):
    export(tmp_path, PAGES)
    for path in list(tmp_path.rglob("f.rf.2.png")):
        if not path.parent.name.startswith("Segmentation"):
            path.unlink()
    with pytest.raises(InputError, match=r"its picture .*f\.rf\.2.* is missing; export with"):
        Dataset(tmp_path)


@pytest.mark.parametrize("drivable", [["path"], ["path", "lawn"]])
def test_around_nothing_but_drivable_ground_is_background(tmp_path, drivable):
    polygons = POLYGONS[: len(drivable)]
    exports.labelme(tmp_path, [("a", IMAGE, polygons)])
    assert np.array_equal(
        names(Dataset(tmp_path, drivable=drivable)), drawn("background", polygons)
    )


def test_a_seam_between_outlines_is_no_background(tmp_path):
    left, right = [[0, 99], [99, 99], [99, 299], [0, 299]], [[102, 99], [399, 99], [102, 299]]
    exports.coco(
        tmp_path, [("a", cv2.resize(IMAGE, (400, 300)), [("Path", left), ("lawn", right)])]
    )
    found = names(Dataset(tmp_path))
    assert found[150, 99:103].tolist() == ["path", "?", "?", "lawn"]
    assert (found[:99] == "background").all()


def test_classes_are_matched_by_name_and_may_grow(tmp_path):
    exports.labelme(tmp_path / "one", [("a", IMAGE, POLYGONS[:2])])
    exports.yolo(tmp_path / "two", PAGES)
    first = Dataset(tmp_path / "one", drivable=["path"]).classes
    with pytest.raises(InputError, match=r"its classes \(path, lawn, car\).*give a mapping"):
        Dataset(tmp_path / "two", first)
    second = Dataset(tmp_path / "two/train", first, may_grow=True)
    assert second.classes.names == (*first.names, "car")
    assert second.classes.drivable == first.drivable
    assert np.array_equal(names(second), drawn("background"))


def test_the_road_scenes_names_keep_their_ids(tmp_path):
    exports.labelme(tmp_path, [("a", IMAGE, [("Sky", POLYGONS[1][1]), ("road", POLYGONS[0][1])])])
    assert Dataset(tmp_path).classes == ROAD_SCENE


def test_labelmes_other_shapes_and_an_embedded_picture(tmp_path):
    def encoded(image):
        return base64.b64encode(cv2.imencode(".png", image)[1]).decode()

    shapes = [
        ("box", "rectangle", [[9, 9], [2, 4]], None),
        ("disc", "circle", [[30, 10], [33, 14]], None),
        ("stroke", "linestrip", [[0, 40], [30, 40], [30, 59]], None),
        ("dot", "point", [[60, 10]], None),
        ("brush", "mask", [[70, 50], [71, 51]], encoded(np.eye(2, dtype=np.uint8))),
        ("__ignore__", "rectangle", [[2, 4], [9, 5]], None),
    ]
    entries = [dict(zip(("label", "shape_type", "points", "mask"), shape)) for shape in shapes]
    document = {"shapes": entries, "imagePath": "..\\gone.png", "imageData": encoded(IMAGE)}
    write(tmp_path / "a.json", document)
    dataset = Dataset(tmp_path)
    found = names(dataset)
    assert np.array_equal(dataset[0].image, IMAGE)
    assert (found == "box").sum() == (found[6:10, 2:10] == "box").sum() == 32
    assert found[10, [24, 26, 34, 36]].tolist() == ["?", "disc", "disc", "?"]
    assert (found[:, 10] == "stroke").sum() == 10 and found[50, 30] == "stroke"
    assert found[10, [53, 56, 64]].tolist() == ["?", "dot", "dot"]
    assert np.argwhere(found == "brush").tolist() == [[50, 70], [51, 71]]


def test_labelme_files_that_were_renamed_or_saved_apart(tmp_path):
    exports.labelme(tmp_path / "images", PAGES)
    (tmp_path / "labels").mkdir()
    (tmp_path / "images/f.rf.10.json").rename(tmp_path / "labels/f.rf.10.json")
    for suffix in ("png", "json"):
        (tmp_path / f"images/f.rf.2.{suffix}").rename(tmp_path / f"images/A.{suffix.upper()}")
    assert [example.name for example in Dataset(tmp_path)] == ["images/A", "images/f.rf.10"]


def test_cvats_masks_turned_boxes_and_tracks(tmp_path):
    write(tmp_path / "images/frame_000007.PNG", IMAGE)
    text = """<annotations><meta><task><labels><label><name>a</name><color>#fa3253</color></label>
    </labels><original_size><width>80</width><height>60</height></original_size></task></meta>
    <track label="a"><mask frame="7" rle="1, 3, 2" left="5" top="2" width="3" height="2"/>
    <polygon frame="8" outside="1" points="0,0;9,9;0,9"/></track>
    <track label="b"><box frame="7" xtl="20" ytl="28" xbr="60" ybr="32" rotation="45"/></track>
    <track label="c"><ellipse frame="7" cx="10" cy="50" rx="8" ry="3"/></track></annotations>"""
    write(tmp_path / "annotations.xml", text)
    dataset = Dataset(tmp_path)
    found = names(dataset)
    assert dataset.classes.colors[1] == (250, 50, 83) and len(dataset) == 1
    assert np.argwhere(found == "a").tolist() == [[2, 6], [2, 7], [3, 5]]
    assert found[[40, 20, 50, 44], [50, 50, 16, 10]].tolist() == ["b", "?", "c", "?"]


def test_cocos_packed_runs_and_splits_with_the_same_names(tmp_path):
    for split, counts in (("train", PACKED), ("val", exports.runs(drawn("").T == "lawn"))):
        write(tmp_path / f"images/{split}/a.png", IMAGE)
        outline = {"size": [60, 80], "counts": counts}
        document = {
            "images": [{"id": 0, "file_name": "a.png", "height": 60, "width": 80}],
            "annotations": [{"image_id": 0, "category_id": 7, "segmentation": outline}],
            "categories": [{"id": 7, "name": "lawn"}],
        }
        write(tmp_path / f"annotations/instances_{split}.json", document)
    dataset = Dataset(tmp_path)
    assert [example.name for example in dataset] == ["images/train/a", "images/val/a"]
    assert all(np.array_equal(names(dataset, i) == "lawn", drawn("") == "lawn") for i in (0, 1))


COCO, YOLO = "annotations/instances_default.json", "train/labels/f.rf.2.txt"
DAMAGE = [
    ("labelme", "f.rf.2.json", '"shapes": [', "", "Expecting"),
    ("labelme", "f.rf.2.json", '"label"', '"title"', "'label' is missing"),
    ("labelme", "f.rf.2.json", "[30, 20]", "[30, NaN]", "no pairs of pixel coordinates"),
    ("labelme", "f.rf.2.json", "polygon", "spline", "'spline' is unknown"),
    ("labelme", "f.rf.2.json", '"imageWidth": 80', '"imageWidth": 40', "40×60 differs"),
    ("labelme", "f.rf.2.json", '"imageWidth": 80', '"imageWidth": 999999', "size limit"),
    ("cvat", "annotations.xml", "</annotations>", "", "XML is damaged"),
    ("cvat", "annotations.xml", "36.00,30.00;", "36.00;", "no pairs"),
    ("coco", COCO, '"category_id": 3', '"category_id": 9', "category_id 9, which is not listed"),
    ("coco", COCO, '"images": [', '"images": [7, ', "wrong form"),
    ("coco_runs", COCO, '"counts": [', '"counts": [1, ', "cover 4801 pixels, not its 4800"),
    ("coco_runs", COCO, '"size": [60', '"size": [61', "a mask has the size"),
    ("yolo", YOLO, "2 0.4", "5 0.4", "line 1: data.yaml names no class 5"),
    ("yolo", YOLO, "2 0.4", "2 36.4", "line 1: .*from 0 to 1"),
    ("yolo", "data.yaml", "]", "", "YAML is damaged"),
    ("cvat_masks", "labelmap.txt", "250,50,83", "250,50", "line 3 is not"),
    ("cvat_masks", "labelmap.txt", "250,50,83", "0,0,0", "have the same colour"),
    ("roboflow_masks", "train/_classes.csv", "3, car", "x, car", "must be a whole number"),
]


@pytest.mark.parametrize(("export", "file", "old", "new", "cause"), DAMAGE)
def test_a_broken_export_names_the_file_and_the_cause(tmp_path, export, file, old, new, cause):
    getattr(exports, export)(tmp_path, PAGES)
    edit(tmp_path / file, old, new)
    with pytest.raises(InputError, match=f"^{tmp_path / file}.*{cause}"):
        list(Dataset(tmp_path))


def test_exports_that_cannot_be_used(tmp_path):
    def refused(name, cause):
        with pytest.raises(InputError, match=cause):
            Dataset(tmp_path / name)

    exports.yolo(tmp_path / "boxes", [("a", IMAGE, [("car", [[40, 30], [9, 9]])])])
    refused("boxes", "only boxes; export for segmentation")
    exports.coco(tmp_path / "two", PAGES)
    exports.labelme(tmp_path / "two", PAGES)
    refused("two", "holds both LabelMe's JSON files and COCO's JSON")
    exports.labelme(tmp_path / "copy", PAGES)
    shutil.copy(tmp_path / "copy/f.rf.2.json", tmp_path / "copy/old.json")
    refused("copy", r"both .*f\.rf\.2\.json and .*old\.json label it")
    exports.cvat_masks(tmp_path / "masks", PAGES)
    edit(tmp_path / "masks/labelmap.txt", "250,50,83", "1,2,3")
    refused("masks", r"f\.rf\.2\.png: .* lacks the colour \(250, 50, 83\)")
    exports.cvat(tmp_path / "blank", PAGES[1:2])
    refused("blank", "nothing is drawn")
    write(tmp_path / "cut.zip", json.dumps("PK"))
    refused("cut.zip", "cannot be unpacked")


PUBLISHED = [
    ("kitti_road", "data_road/training/image_2/umm_01.png", "gt_image_2/umm_road_01.png", 1),
    ("cityscapes", "training/image_2/000001_10.png", "semantic/000001_10.png", 1),
    ("rellis3d", "00003/pylon_camera_node/f1.jpg", "pylon_camera_node_label_id/f1.png", 1),
    ("rugd", "RUGD_frames-with-annotations/creek/c_1.png", "RUGD_annotations/creek/c_1.png", 2),
    ("goose", "images/val/x/x_1_windshield_vis.png", "labels/val/x/x_1_labelids.png", 3),
    ("bdd100k", "bdd100k/images/10k/val/a.jpg", "labels/sem_seg/masks/val/a.png", 3),
    ("cityscapes", "leftImg8bit/val/u/u_leftImg8bit.png", "gtFine/val/u/u_gtFine_labelIds.png", 3),
]
CAR_ROAD_VOID = {
    "kitti_road": [(0, 0, 255), (255, 0, 255), (0, 0, 0)],
    "rugd": [(0, 255, 255), (64, 64, 64), (0, 0, 0)],
    "cityscapes": [26, 7, 0],
    "rellis3d": [8, 10, 0],
    "goose": [12, 23, 0],
    "bdd100k": [13, 0, 255],
}


@pytest.mark.parametrize(("mapping", "picture", "label", "depth"), PUBLISHED)
def test_public_data_sets_as_they_unpack(tmp_path, mapping, picture, label, depth):
    picture = tmp_path / picture
    write(picture, IMAGE[:1, :3])
    write(picture.with_stem("unlabelled"), IMAGE[:1, :3])
    write(picture.parents[depth] / label, np.array([CAR_ROAD_VOID[mapping]], np.uint8))
    for folder in [tmp_path] if mapping == "goose" else [tmp_path, picture.parent]:
        dataset = Dataset(folder, mapping=MAPPINGS / f"{mapping}.csv")
        assert [example.labels.tolist() for example in dataset] == [[[0, 1, 255]]]
        assert len(dataset.unlabelled) == 1
    with pytest.raises(InputError, match="mapping"):
        list(Dataset(tmp_path))
