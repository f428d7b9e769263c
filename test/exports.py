"""Writes pictures and polygons as each labelling tool exports them."""

import json
from itertools import groupby

import cv2
import numpy as np
from PIL import Image, ImageDraw

NAMES = ["Path", "lawn", "car"]
COLORS = [(250, 50, 83), (61, 245, 61), (51, 221, 255)]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        cv2.imwrite(str(path), content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def paint(image, polygons, names=NAMES):
    """0 where nothing is drawn, else 1 + the name's place."""
    canvas = Image.new("L", image.shape[1::-1])
    for name, points in polygons:
        ImageDraw.Draw(canvas).polygon(list(map(tuple, points)), *[names.index(name) + 1] * 2)
    return np.array(canvas)


def runs(mask):
    return [0] * int(mask.flat[0]) + [len(list(run)) for _, run in groupby(mask.flat)]


def labelme(folder, pages, names=NAMES):
    for stem, image, polygons in pages:
        write(folder / f"{stem}.png", image)
        shapes = [{"label": n, "points": p, "shape_type": "polygon"} for n, p in polygons]
        size = {"imageHeight": image.shape[0], "imageWidth": image.shape[1]}
        if shapes:
            write(folder / f"{stem}.json", {"shapes": shapes, "imagePath": f"{stem}.png", **size})


def coco(folder, pages, names=NAMES, as_runs=False):
    """As CVAT lays it out."""
    images, annotations = [], []
    for i, (stem, image, polygons) in enumerate(pages):
        write(folder / "images/default" / f"{stem}.png", image)
        height, width = image.shape[:2]
        images.append({"id": i + 1, "file_name": f"{stem}.png", "height": height, "width": width})
        for name, points in reversed(polygons):
            outline = [np.ravel(points).tolist()]
            if as_runs:
                mask = paint(image, [(name, points)], names) > 0
                outline = {"size": [height, width], "counts": runs(mask.T)}
            about = {"image_id": i + 1, "category_id": names.index(name) + 1}
            annotations.append(about | {"segmentation": outline})
    categories = [{"id": i, "name": name} for i, name in enumerate(["project", *names])]
    document = {"categories": categories, "images": images, "annotations": annotations}
    write(folder / "annotations/instances_default.json", document)


def coco_runs(folder, pages, names=NAMES):
    coco(folder, pages, names, as_runs=True)


def cvat(folder, pages, names=NAMES):
    text = "".join(f"<label><name>{name}</name></label>" for name in names)
    text = f"<meta><job><labels>{text}</labels></job></meta>"
    for stem, image, polygons in pages:
        write(folder / "images" / f"{stem}.png", image)
        text += f'<image name="{stem}.png" width="{image.shape[1]}" height="{image.shape[0]}">'
        for layer, (name, points) in reversed(list(enumerate(polygons))):
            corners = ";".join(f"{x:.2f},{y:.2f}" for x, y in points)
            text += f'<polygon label="{name}" points="{corners}" z_order="{layer}"/>'
        text += "</image>"
    write(folder / "annotations.xml", f"<annotations>{text}</annotations>")


def cvat_masks(folder, pages, names=NAMES):
    colors = [(0, 0, 0), *COLORS, (9, 9, 90)]
    lines = [f"{n}:{r},{g},{b}::" for n, (r, g, b) in zip(["background", *names], colors)]
    write(folder / "labelmap.txt", "\r\n".join(["# label:color_rgb:parts:actions", *lines]))
    for stem, image, polygons in pages:
        write(folder / "JPEGImages" / f"{stem}.png", image)
        mask = np.array(colors, np.uint8)[paint(image, polygons, names)][..., ::-1]
        write(folder / "SegmentationClass" / f"{stem}.png", mask)
        write(folder / "SegmentationObject" / f"{stem}.png", mask // 2)


def yolo(folder, pages, names=NAMES):
    """As Roboflow lays it out."""
    write(folder / "data.yaml", f"train: ../train/images\nnames: {names}\n")
    for stem, image, polygons in pages:
        write(folder / "train/images" / f"{stem}.png", image)
        shares = [(n, (np.array(p) + 0.5) / image.shape[1::-1]) for n, p in reversed(polygons)]
        lines = [f"{names.index(n)} {' '.join(f'{v:.6f}' for v in p.flat)}\n" for n, p in shares]
        write(folder / "train/labels" / f"{stem}.txt", "".join(lines))


def roboflow_masks(folder, pages, names=NAMES):
    rows = "".join(f"\n{i}, {name}" for i, name in enumerate(["background", *names]))
    write(folder / "train/_classes.csv", "Pixel Value, Class" + rows)
    for stem, image, polygons in pages:
        write(folder / "train" / f"{stem}.png", image)
        write(folder / "train" / f"{stem}_mask.png", paint(image, polygons, names))


WRITERS = [labelme, cvat, coco, coco_runs, cvat_masks, yolo, roboflow_masks]
