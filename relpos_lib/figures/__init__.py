"""Figures described as data. A `Picture` is rows of panels and a caption; it knows no widgets."""

from relpos_lib.figures.charts import Arrows, Bars, Lines, Series
from relpos_lib.figures.generalization import against_length
from relpos_lib.figures.heatmap import Heatmap
from relpos_lib.figures.picture import Picture

__all__ = ["Arrows", "Bars", "Heatmap", "Lines", "Picture", "Series", "against_length"]
