"""What a new model keeps of the one that it starts from: samples of what its own labels lack."""

from __future__ import annotations

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.features.learned import PER_LOGIT
from roadseg_ros.features.network import OBSTACLE
from roadseg_ros.learners.samples import Samples
from roadseg_ros.model.model import Model

# Beside the new samples. Three times as many cost up to a point of IoU on the site itself.
_OBSTACLE_SHARE, _OTHER_SHARE = 0.04, 0.08
_CONSIDERED, _COMPARED = 30_000, 2000
_SURELY_OBSTACLE, _SURELY_NONE = 128, 128 - 2 * PER_LOGIT


def inherit_samples(
    base: Model, classes: Classes, own: Samples, rng: np.random.Generator
) -> Samples:
    """Some of the base model's training samples under the new classes, to join `own` ones."""
    old = base.source.draw(min(_CONSIDERED, len(base.source)), rng)
    labels, is_obstacle = _translate(old, base.classes, classes)
    kept = labels != UNKNOWN
    if kept.any():
        # The new labels decide about all that resembles them: their path may be the old verge.
        some = own.draw(_COMPARED, rng)
        pair = (samples.features.astype(np.float32) for samples in (old, some))
        nearest, distance = pairwise_distances_argmin_min(*pair)
        rivals = some.classes[nearest]
        overruled = (rivals != labels) & (distance < np.median(distance))
        # An obstacle yields only to the new labels' own word for it, such as `car`.
        unsafe = classes.where(Role.DRIVABLE, rivals) | classes.where(Role.OBSTACLE, labels)
        kept &= ~overruled | (is_obstacle & unsafe)
    relabelled = Samples(old.features, labels[:, None].repeat(own.labels.shape[1], axis=1))
    parts = [own.take(np.arange(0))]
    for among, share in ((is_obstacle, _OBSTACLE_SHARE), (~is_obstacle, _OTHER_SHARE)):
        if len(rows := np.flatnonzero(kept & among)):
            parts.append(relabelled.take(rows).draw(int(share * len(own)), rng))
    return Samples.join(parts)


def _translate(old: Samples, before: Classes, classes: Classes) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's new label or UNKNOWN, and whether it shows an obstacle."""
    table = np.full(UNKNOWN + 1, UNKNOWN, np.uint8)
    for label, (name, role) in enumerate(zip(before.names, before.roles)):
        if name in classes.names:
            table[label] = classes.names.index(name)
        elif classes.drivable and role is not Role.DRIVABLE:
            # Old road may be any of the new grounds, but all else is off them.
            heirs = [*(classes.sky if role is Role.SKY else []), classes.scenery_label]
            table[label] = UNKNOWN if heirs[0] is None else heirs[0]
    labels, lead = table[old.classes], old.features[:, OBSTACLE]
    is_scenery = before.where(Role.OTHER, old.classes)
    is_obstacle = before.where(Role.OBSTACLE, old.classes) | is_scenery & (lead > _SURELY_OBSTACLE)
    if classes.drivable and classes.obstacle_label is not None:
        # The base model's background holds its obstacles too, and the network tells them apart.
        lumped = labels == classes.scenery_label
        labels[lumped & is_scenery & (lead > _SURELY_NONE)] = UNKNOWN
        labels[lumped & is_obstacle] = classes.obstacle_label
    return labels, is_obstacle
