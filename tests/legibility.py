"""Find labels that are cut off, or that run into each other."""

from itertools import combinations

from relpos_lib.figures.canvas import Canvas


def label_faults(picture, canvas=None):
    canvas = canvas or Canvas()
    with canvas.showing(picture.rows, picture.heights, picture.caption) as figure:
        canvas.png(small=False)
        texts = list(figure.texts)
        for ax in figure.axes:
            texts += [ax.title, *ax.texts]
            for axis in (axis for axis in (ax.xaxis, ax.yaxis) if axis.get_visible()):
                low, high = sorted(axis.get_view_interval())
                ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
                texts += [axis.label, *(label for place, label in ticks if low <= place <= high)]
        boxes = [
            (t.get_text(), t.get_window_extent().padded(-1)) for t in texts if t.get_text().strip()
        ]
        page = figure.bbox
    cut = [text for text, box in boxes if not (page.contains(*box.p0) and page.contains(*box.p1))]
    crossed = [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]
    return cut + crossed
