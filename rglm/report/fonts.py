"""Installed fonts for labels in any script."""

from collections.abc import Iterable
from typing import Any

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import TextPath, TextToPath

from rglm.errors import listing, warn

Step = tuple[str, list[tuple[float, float]]]


def families_for(characters: Iterable[str], preferred: list[str]) -> list[str]:
    """The first `preferred` family that is installed, then others until every character has a glyph."""
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name))
    # The Last Resort font has a placeholder for every character.
    regular = [font.name for font in fonts if (font.style, font.weight) == ("normal", 400)]
    installed = [name for name in regular if "Last Resort" not in name]
    missing = set(characters)
    families: list[str] = []
    for family in dict.fromkeys([*(name for name in preferred if name in installed), *installed]):
        font = font_manager.get_font(font_manager.findfont(FontProperties(family=[family])))
        found = {character for character in missing if font.get_char_index(ord(character))}
        if found or not families:
            families.append(family)
        missing -= found
        if not missing:
            return families
    warn(f"No installed font has {listing(sorted(missing))}. Install one that does, or change the labels.")
    return families


def width_in_points(text: str, font: FontProperties) -> float:
    return float(TextToPath().get_text_width_height_descent(text, font, ismath=False)[0])


def outlines(characters: list[str]) -> dict[str, tuple[float, list[Step]]]:
    """Each character's width and its outline as moveto, lineto and curveto steps, in ems."""
    font = FontProperties(family=families_for(characters, ["STIXGeneral", "DejaVu Serif"]), size=100)
    drawn = {}
    for character in characters:
        advance = width_in_points(f"|{character}|", font) - width_in_points("||", font)
        steps: list[Step] = []
        # matplotlib's stubs leave out the code that comes with each curve.
        curves: Iterable[Any] = TextPath((0, 0), character, prop=font).iter_bezier()
        for curve, code in curves:
            points = [(x / 100, y / 100) for x, y in curve.control_points]
            if code == Path.MOVETO:
                steps.append(("moveto", points))
            elif code == Path.CURVE3:
                # The cubic with the same shape has its handles two thirds of the way to the quadratic's.
                start, (x, y), end = points
                handles = [((a + 2 * x) / 3, (b + 2 * y) / 3) for a, b in (start, end)]
                steps.append(("curveto", [*handles, end]))
            else:
                steps.append(("curveto" if code == Path.CURVE4 else "lineto", points[1:]))
        drawn[character] = (advance / 100, steps)
    return drawn
