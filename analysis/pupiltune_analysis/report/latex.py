"""A sheet as a LaTeX table, to `\\input` into a paper."""

import unicodedata
from functools import cache

from pupiltune_analysis.sheet import Sheet, Strong

_ROWS_ON_A_PAGE = 40
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_GREEK |= {letter: _GREEK[letter.lower()].capitalize() for letter in "ΓΔΘΛΞΠΣΦΨΩ"}
_MATH = {"±": r"\pm", "×": r"\times", "−": "-", "·": r"\cdot", "→": r"\to", "≤": r"\le", "≥": r"\ge"}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_COMMANDS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    # In braces, these neither open an argument of the line break before them nor join into a ligature.
    | {character: f"{{{character}}}" for character in "[]*-`'"}
    | {character: character for character in "ßæÆœŒøØłŁ°µ…‘’“”–—"}
    | {character: f"${command}$" for character, command in _MATH.items()}
    | {character: f"$\\{name}$" for character, name in _GREEK.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
    }
)


def escape(text: str) -> str:
    return "".join(map(_character, " ".join(text.split())))


@cache
def _character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character.isascii():
        return character if character.isprintable() else " "
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    # pdfLaTeX stops at a character that it has no font for; XeLaTeX and LuaLaTeX take any.
    return f"\\ifdefined\\Umathchar {character}\\else[U+{ord(character):04X}]\\fi{{}}"


def render(sheet: Sheet) -> str:
    columns = "l" * sheet.text_columns + "r" * (len(sheet.header) - sheet.text_columns)
    head = [r"\toprule", _line(sheet.header), r"\midrule"]
    lines = ["% Needs \\usepackage{booktabs,graphicx}"]
    # A table too long for a page goes on in further floats, so that each can be scaled to the text's width.
    for start in range(0, max(len(sheet.rows), 1), _ROWS_ON_A_PAGE):
        rows = sheet.rows[start : start + _ROWS_ON_A_PAGE]
        is_last = start + _ROWS_ON_A_PAGE >= len(sheet.rows)
        lines += [
            *([r"\clearpage"] if start else []),
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{3pt}",
            f"\\caption{{{escape(sheet.caption)}{', continued' if start else ''}.}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            f"\\begin{{tabular}}{{{columns}}}",
            *head,
            *map(_line, rows),
            r"\bottomrule",
            r"\end{tabular}}",
        ]
        if is_last and sheet.notes:
            notes = escape(" ".join(sheet.notes))
            lines.append(f"\\par\\smallskip\\parbox{{\\linewidth}}{{\\scriptsize {notes}}}")
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def _line(cells: list[str]) -> str:
    bold = [
        rf"\textbf{{\boldmath {escape(cell)}}}" if isinstance(cell, Strong) else escape(cell)
        for cell in cells
    ]
    return " & ".join(bold) + r" \\"
