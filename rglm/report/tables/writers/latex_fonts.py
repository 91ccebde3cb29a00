"""The preamble that gives XeLaTeX or LuaLaTeX a font for each script.

TeX chooses among the fonts, because a document is often compiled on another machine than it was saved on.
"""

from collections.abc import Mapping

from rglm.report.tables.writers.latex_text import RIGHT_TO_LEFT, SCRIPTS

_OPENING = r"""% Compile with lualatex or xelatex: pdflatex lacks some of these characters.
\usepackage{fontspec,iftex}
\IfFontExistsTF{texgyretermes-regular.otf}
  {\setmainfont{texgyretermes}[Extension=.otf,UprightFont=*-regular,BoldFont=*-bold,
     ItalicFont=*-italic,BoldItalicFont=*-bolditalic]}
  {\setmainfont{Latin Modern Roman}[Scale=0.9]}
\ifluatex\defaultfontfeatures{Renderer=HarfBuzz}\fi
% \rglmfont{command}{options}{characters}{fonts} takes the first font that has all the characters.
\ExplSyntaxOn
\NewDocumentCommand\rglmfont{mmmm}{
  \clist_map_inline:nn{#4}{\IfFontExistsTF{##1}{
    \bool_gset_true:N\g_tmpa_bool
    {\fontspec{##1}\tl_map_inline:nn{#3}{\iffontchar\font`####1\else\bool_gset_false:N\g_tmpa_bool\fi}}
    \bool_if:NT\g_tmpa_bool{\clist_map_break:n{\newfontfamily#1{##1}[#2]}}}{}}
  \cs_if_exist:NF#1{\PackageError{rglm}{Add~a~font~that~has~#3~to~the~list~for~\string#1}{}}}
\NewDocumentCommand\rglmbreakable{m}{\tl_map_inline:nn{#1}{##1\allowbreak}}
\ExplSyntaxOff"""
_DIRECTIONS = r"""\ifluatex
  \newcommand\rglmRTL[1]{\leavevmode{\textdir TRT #1}}\newcommand\rglmLTR[1]{{\textdir TLT #1}}
\else
  \TeXXeTstate=1
  \newcommand\rglmRTL[1]{\leavevmode\beginR#1\endR}\newcommand\rglmLTR[1]{\beginL#1\endL}
\fi"""
# Those of Linux and Overleaf, of Windows and of macOS.
_FONTS = {
    "CJK": (
        "Noto Serif CJK JP",
        "Noto Sans CJK JP",
        "Yu Mincho",
        "MS Gothic",
        "SimSun",
        "Hiragino Mincho ProN",
        "Songti SC",
    ),
    "Hangul": ("Noto Serif CJK KR", "Noto Sans CJK KR", "Malgun Gothic", "AppleMyungjo"),
    "Latin": ("TeX Gyre Termes", "Times New Roman", "Liberation Serif", "Noto Serif"),
    **dict.fromkeys(("Greek", "Cyrillic"), ("Times New Roman", "Liberation Serif", "Noto Serif")),
    "Arabic": ("Noto Naskh Arabic", "Times New Roman"),
    "Hebrew": ("Noto Serif Hebrew", "Times New Roman"),
    "Other": ("Segoe UI Symbol", "Apple Symbols"),
}
_WIDE_RANGING = (
    "DejaVu Serif",
    "DejaVu Sans",
    "FreeSerif",
    "Nirmala UI",
    "Leelawadee UI",
    "Arial Unicode MS",
)


def font_lines(foreign: Mapping[str, set[str]]) -> list[str]:
    """Defines the command for each script of `foreign_characters`."""
    lines = [_OPENING]
    if any(script in RIGHT_TO_LEFT for script in foreign):
        lines.append(_DIRECTIONS)
    for script, characters in foreign.items():
        own = _FONTS.get(script, (f"Noto Serif {script}", f"Noto Sans {script}"))
        fonts, needed = ", ".join([*own, *_WIDE_RANGING]), "".join(sorted(characters))
        options = f"Script={script}" if script in SCRIPTS else ""
        # Chinese and Japanese have no spaces at which to break a line.
        text = (
            r"\rglmRTL{#1}" if script in RIGHT_TO_LEFT else r"\rglmbreakable{#1}" if script == "CJK" else "#1"
        )
        lines += [
            rf"\rglmfont\rglm{script}font{{{options}}}{{{needed}}}{{{fonts}}}",
            rf"\newcommand\rglm{script}[1]{{{{\rglm{script}font {text}}}}}",
        ]
    return lines
