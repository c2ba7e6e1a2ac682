"""Colors and fonts. The encodings' colors are from palettes made for color-blind readers."""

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
