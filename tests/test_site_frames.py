from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_notebook

from site_frames import MOST_FRAMES, draw_film, thinned

EXPLORER = """
from relpos_lib.explorers import Explorer, Slider
from relpos_lib.figures import Heatmap, Picture

def draw(k, other):
    return Picture(Heatmap([[k]], title="One cell"), caption=f"k is {k}, other is {other}")

for _ in range(2):  # IPython stops updating `_` once a notebook assigns to it
    pass
k = Slider("clip k", range(1, 4), 2)
Explorer(draw, k=k, other=Slider("other", range(9), 7))
"""


@given(st.integers(1, 2000), st.data())
def test_thinning_keeps_the_order_both_ends_and_the_default(count, data):
    options = range(5, 5 + count)
    default = data.draw(st.sampled_from(options))
    kept = thinned(options, default)
    assert kept == sorted(set(kept))
    assert {options[0], default, options[-1]} <= set(kept) <= set(options)
    assert min(count, MOST_FRAMES - 1) <= len(kept) <= MOST_FRAMES


def test_a_film_moves_the_first_control_and_runs_no_later_cell(tmp_path):
    cells = [new_code_cell("'an earlier value'"), new_code_cell(EXPLORER), new_code_cell("1 / 0")]
    film = draw_film(new_notebook(cells=cells), cells[1], tmp_path)
    assert (film["label"], film["start"]) == ("clip k", 1)
    assert [f["caption"] for f in film["frames"]] == [f"k is {k}, other is 7" for k in (1, 2, 3)]
    assert len({frame["png"] for frame in film["frames"]}) == 3
