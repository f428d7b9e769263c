"""What `roadseg train` ends with: an estimate of the model's accuracy, and a contact sheet."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from roadseg_ros.cli.options import progress
from roadseg_ros.errors import InputError
from roadseg_ros.evaluation.estimate import estimate
from roadseg_ros.evaluation.report import format_table, summarise
from roadseg_ros.evaluation.sheet import draw_sheet
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.paint import overlay
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.support.files import write_atomically


def report(
    model: Model, examples: Sequence[Example], base: Model | None, unlabelled: Sequence[Keyframe],
    sheet: Path,
) -> None:  # fmt: skip
    """Print the scores on frames left out, and draw those frames and the unlabelled ones."""
    try:
        found = estimate(examples, model.classes, model.settings, base, progress)
    except InputError as error:
        print(f"There is no estimate: {error}")
        rows = []
    else:
        table = format_table({"left out": summarise([found.scores], model.classes)})
        print(f"\nEstimate from {found.frames} frames, by drafts that never saw them:\n{table}")
        print("It covers only what is labelled, in places and light like those of these frames.")
        if "model_labelled_frames" in model.notes:
            print("The drafts did not learn from --unlabelled.")
        rows = found.rows
    segmenter = Segmenter(model.predictor)
    pictures = [overlay(k.bgr, segmenter.segment(k.bgr).labels, model.classes) for k in unlabelled]
    if rows or pictures:
        write_atomically(sheet, draw_sheet(rows, pictures, model.classes))
        print(f"Look at {sheet}")
