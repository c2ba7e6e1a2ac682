"""Colors and fonts. The colors are Okabe and Ito's and Paul Tol's, safe for color-blind readers."""

from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.colors import is_color_like

INK, GRAY, PALE = "#1a1a1a", "#6b6b6b", "#e4e4e4"
BLUE, SKY, ORANGE, RED, GREEN = "#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#009e73"

ENCODING_COLORS = {
    "none": GRAY,
    "learned": RED,
    "sinusoidal": ORANGE,
    "shaw": BLUE,
    "shaw_keys": SKY,
    "shaw_values": "#332288",
    "t5": GREEN,
    "alibi": "#999933",
    "xl": "#882255",
    "rope": "#cc79a7",
}
OTHER_COLORS = (INK, "#aa4499", "#44aa99", "#b8860b", "#6699cc", "#cc6677", "#117733", "#661100")
MARKERS = "osD^vP<>X"

# For scripts that matplotlib's own font lacks; whichever of them are installed get used.
FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)


def color_of(name: str, number: int) -> str:
    """An encoding keeps its color through the course; other names take theirs in turn.

    A name that begins with "#" is a color already.
    """
    if name.startswith("#") and is_color_like(name):
        return name
    return ENCODING_COLORS.get(name, OTHER_COLORS[number % len(OTHER_COLORS)])


@cache
def font_families() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)]


@cache
def can_draw(character: str) -> bool:
    paths = (font_manager.findfont(family) for family in font_families())
    return any(font_manager.get_font(path).get_char_index(ord(character)) for path in paths)


def settings() -> dict[Any, Any]:
    return {
        "font.family": font_families(),
        "font.size": 9,
        "text.parse_math": False,  # A reader's "$x^$" is a word like any other.
        "text.usetex": False,
        "text.color": INK,
        "axes.titlesize": 10,
        "axes.titley": 1.0,  # A fixed place saves measuring every tick on each draw.
        "axes.edgecolor": GRAY,
        "axes.labelcolor": INK,
        "axes.facecolor": "white",
        "xtick.color": INK,
        "ytick.color": INK,
        "figure.facecolor": "white",
    }
