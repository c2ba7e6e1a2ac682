"""Find labels that are cut off, or that run into each other."""

import numpy as np

from relpos_lib.figures.canvas import Canvas
from relpos_lib.figures.lettering import Lettering


def label_faults(picture, canvas=None):
    figure = (canvas or Canvas()).show(picture.rows, picture.heights).figure
    texts, boxes = [], []
    for batch in figure.findobj(Lettering):
        places = batch.get_offset_transform().transform(batch.get_offsets())
        for text, path, place in zip(batch.texts, batch.get_paths(), places, strict=True):
            if len(path.vertices):
                points = batch.get_transform().transform(path.vertices) + place
                texts.append(text)
                boxes.append((points.min(0), points.max(0)))
    low, high = np.transpose(boxes, (1, 0, 2))
    cut = ((low < 0) | (high > figure.bbox.p1)).any(1)
    crossed = np.triu(((low[:, None] < high) & (high[:, None] > low)).all(2), 1)
    return [texts[i] for i in cut.nonzero()[0]] + [
        (texts[i], texts[j]) for i, j in np.argwhere(crossed)
    ]
