"""Installed fonts for labels in any script."""

from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.text import TextToPath

from rglm.errors import listing, warn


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
