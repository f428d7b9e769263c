"""The update rules. All of them run the same particle filter, with different constants."""

from __future__ import annotations

from dataclasses import dataclass, replace

from roadseg_ros.settings import AdaptSettings

Range = tuple[float, float]  # Each new particle draws its own value, uniformly.


@dataclass(frozen=True)
class Recipe:
    """`published` selects the paper's acceptance, balancing, retraining and weighting."""

    particles: int
    published: bool = False
    threshold: Range = (0.5, 0.65)  # λ: how probable a label must be to be learned.
    trust: Range = (0.6, 1.4)  # The power to which the scene prior is raised.
    stream_share: Range = (0.3, 0.6)  # Of a tree's samples; the rest are the source's.
    frames: Range = (0.6, 1.0)  # The share of the batch that a particle labels.
    own_say: float = 0.7  # The parent's share in labelling steady ground.
    scene_weight: float = 1.0  # Of the evidence of road and sky, in the scene prior.
    forget: float = 0.08  # The chance that a particle drops its older samples.
    regrown: float = 0.5  # The share of a particle's classifier that is learned anew.
    decoys: float = 0.03  # Samples of pasted obstacles, for each self-labelled one.
    batch_samples: int = 3000  # What a particle remembers of one batch.
    tree_samples: int = 20_000
    sharpness: float = 30.0  # A batch weighs as much as this many independent cells.


def choose_recipe(settings: AdaptSettings) -> Recipe:
    """The constants for the chosen rule."""
    paper = Recipe(
        1, published=True, threshold=(0.8, 0.8), trust=(1, 1), stream_share=(0.5, 0.5),
        frames=(1, 1), own_say=1.0, forget=0.0, regrown=1.0, decoys=0.0,
    )  # fmt: skip
    if settings.adapt == "naive":
        return replace(paper, trust=(0, 0))
    if settings.adapt == "prior":
        return paper
    if settings.paper:
        return replace(paper, particles=5, threshold=(0.5, 0.9), frames=(0.5, 1))
    if settings.teacher:
        # The teacher's labels are good enough to lean on, and to learn from in greater number.
        return Recipe(
            settings.particles, trust=(1.05, 1.75), stream_share=(0.7, 0.95), own_say=0.4,
            scene_weight=0.55, batch_samples=6000, tree_samples=40_000,
        )  # fmt: skip
    return Recipe(settings.particles)
