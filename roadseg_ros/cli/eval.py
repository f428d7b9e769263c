"""Score a model on labelled pictures, played as a stream in file-name order.

The labels are used for scoring alone. A fixed mask is always scored too, as a baseline.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from pathlib import Path

from roadseg_ros.cli.options import add_group, add_undrawn, progress, read_group
from roadseg_ros.errors import InputError
from roadseg_ros.settings import AdaptSettings, SegmentSettings, ViewSettings

_RULES = ("none", "naive", "prior", "bayes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET")
    add("--model", default="general", help="general, offroad or a model file (default: general)")
    add("--mapping", type=Path, metavar="CSV", help="merges the set's labels into the model's")
    add_undrawn(parser)
    add("--compare", action="store_true", help="score all four update rules")
    add("--seeds", type=int, default=1, metavar="N", help="runs of each rule, from --seed on")
    add(
        "--protocol",
        choices=("online", "whole"),
        default="online",
        help="online scores each frame before it is learned from (default); whole scores the whole "
        "set after each batch, and reports the last model",
    )
    add("--plots", type=Path, metavar="FOLDER", help="write errors.png and strip.png here")
    add("--strip-frame", type=int, default=0, metavar="N", help="the frame that strip.png shows")
    add("--json", action="store_true", help="print JSON instead of a table")
    add_group(parser, AdaptSettings, skip=("keyframe_rate",))
    add_group(parser, SegmentSettings)
    add_group(parser, ViewSettings)


def run(args: argparse.Namespace) -> None:
    from roadseg_ros.adaptation.stream import AdaptiveSegmenter
    from roadseg_ros.evaluation import protocols, report
    from roadseg_ros.io.datasets.coverage import Coverage
    from roadseg_ros.io.datasets.dataset import Dataset
    from roadseg_ros.model.model import Model

    adapt = read_group(args, AdaptSettings)
    settings, view = read_group(args, SegmentSettings), read_group(args, ViewSettings)
    model = Model.load(args.model)
    examples = Dataset(args.dataset, model.classes, args.mapping, undrawn=args.undrawn)
    if not 1 <= args.seeds <= 100:
        raise InputError(f"seeds must be from 1 to 100, not {args.seeds}")
    if not 0 <= args.strip_frame < len(examples):
        raise InputError(f"strip-frame must be from 0 to {len(examples) - 1}")
    coverage = Coverage.of([examples])
    shown, whole = examples[args.strip_frame], args.protocol == "whole"
    if args.plots:
        args.plots.mkdir(parents=True, exist_ok=True)

    def play(rule: str, seed: int) -> protocols.Run:
        # The naive rule can take no teacher.
        untaught = AdaptSettings(batch=adapt.batch, keyframe_rate=adapt.keyframe_rate)
        own = replace(untaught if rule == "naive" else adapt, adapt=rule, seed=seed)
        stream = AdaptiveSegmenter(model, own, settings, view)
        image = shown.image if args.plots else None
        return protocols.run_stream(stream, examples, adapt.batch, whole, image, progress)

    runs = {
        rule: [play(rule, adapt.seed + i) for i in range(1 if rule == "none" else args.seeds)]
        for rule in (_RULES if args.compare else dict.fromkeys(("none", adapt.adapt)))
    }
    scores = {"fixed mask": [protocols.score_fixed_mask(model, examples)]}
    scores |= {rule: [run.scores for run in seeds] for rule, seeds in runs.items()}
    summaries = {name: report.summarise(seeds, model.classes) for name, seeds in scores.items()}
    if args.json:
        about = {"frames": len(examples), "protocol": args.protocol, "adapt": adapt.adapt}
        about |= {"unlabelled": coverage.unlabelled, "classes_without_pixels": coverage.absent}
        print(json.dumps(about | summaries[adapt.adapt] | {"methods": summaries}, indent=2))
    else:
        print(
            report.format_table(summaries), "", examples.describe(), *coverage.describe(), sep="\n"
        )
    if args.plots:
        from roadseg_ros.evaluation import plots

        measure = "on the whole set" if whole else "on each batch"
        plots.plot_errors(runs, measure, args.plots / "errors.png")
        plots.plot_strip(runs, shown, model.classes, adapt.batch, args.plots / "strip.png")
