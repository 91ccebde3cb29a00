import csv
import errno
import os
import re
from xml.etree import ElementTree

import docx
import openpyxl
import pandas as pd
import pytest
from wcwidth import wcswidth

from rglm import RglmError
from rglm.report.tables.grid import Cell, Column, Grid, Row
from rglm.report.tables.table import JournalTable
from rglm.report.tables.writers.page import PADDING, fit
from rglm.text.style import Style

LABELS = ["<5 & >2", "50%_a", "=1+1", "a|b", "喫煙", "[1,2)", r"\input{x} $y$", "<b>*c*</b>", "α ≥ 1"]


def table_of(labels):
    model = Cell("Model 1", ("Adjusted for a & b.",))
    columns = (Column(Cell("Name")), Column(Cell("Events"), model), Column(Cell("P", ("Wald test.",)), model))
    rows = [Row((Cell("Group\nof\x00labels"), Cell(), Cell(".02")))]
    rows += [Row((Cell(label), Cell("11/26"), Cell()), indent=1) for label in labels]
    grid = Grid("JournalTable <2>", columns, tuple(rows), ("=Outcome: y.",), Style().marks)
    return JournalTable(grid, pd.DataFrame(), Style())


@pytest.fixture
def saved(tmp_path):
    def save(name, labels=LABELS):
        table_of(labels).save(tmp_path / name)
        return tmp_path / name

    return save


def test_terminal_columns_align_with_wide_characters():
    lines = [line for line in str(table_of(LABELS)).splitlines() if "11/26" in line]
    assert len(lines) == len(LABELS)
    assert len({wcswidth(line.partition("11/26")[0]) for line in lines}) == 1


def test_footnotes_are_lettered_in_reading_order():
    assert str(table_of(LABELS)).splitlines()[-2:] == ["ᵃ Adjusted for a & b.", "ᵇ Wald test."]


def test_word_holds_a_real_table(saved):
    (table,) = docx.Document(saved("t.docx")).tables
    assert [row.cells[0].text for row in table.rows[2:]] == ["Group of labels", *LABELS]
    assert table.cell(3, 0).paragraphs[0].paragraph_format.left_indent > 0
    runs = table.cell(0, 2).paragraphs[0].runs
    assert [(run.text, run.font.superscript) for run in runs] == [("Model 1", None), ("a", True)]


def test_excel_holds_only_text(saved):
    sheet = openpyxl.load_workbook(saved("t.xlsx")).active
    assert [cell.value for cell in sheet["A"]][4:-3] == LABELS
    assert {cell.data_type for row in sheet.rows for cell in row if cell.value} == {"s"}


def test_html_labels_stay_text(saved):
    table = ElementTree.fromstring(table_of(LABELS)._repr_html_())
    assert [cell.text for cell in table.findall("tbody/tr/th")][1:] == LABELS
    assert "<title>JournalTable &lt;2&gt;</title>" in saved("t.html").read_text("utf-8")


def test_markdown_labels_stay_in_their_cells(saved):
    lines = [line for line in saved("t.md").read_text("utf-8").splitlines() if line.startswith("| &emsp;")]
    cells = [re.split(r"(?<!\\)\|", line)[1].strip().removeprefix("&emsp;") for line in lines]
    assert [re.sub(r"\\(.)", r"\1", cell) for cell in cells] == LABELS
    assert r"\<b>\*c\*\</b>" in cells


def test_csv_holds_no_formula(saved):
    with saved("t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert [row[0].strip().removeprefix("'") for row in rows[2 : 2 + len(LABELS)]] == LABELS
    assert not any(cell.strip().startswith("=") for row in rows for cell in row)


def latex_of(saved, label):
    """The document, and the text of the label's cell."""
    document = saved("t.tex", [label]).read_text("utf-8")
    return document, re.search(r"\\relax (.*) & 11/26", document)[1]


@pytest.mark.parametrize(
    ("label", "written"),
    [
        (r"\input{x} 5%", r"\textbackslash{}input\{x\} 5\%"),
        ("5\u2009mg\u202f/\u3000day\u2002x", r"5\,mg\,/\quad{}day x"),
        ("TNF-α ≥ 10⁻⁵ μg", r"TNF-$\alpha$ $\geq$ 10\textsuperscript{-5} \textmu{}g"),
        ("1--2", r"1-\kern0pt -2"),
        ("CO₂", r"CO\textsubscript{2}"),
        ("Ło\u0301dź\u200e\u00ad", "Łódź"),
    ],
)
def test_latex_stays_with_pdflatex_where_it_can(saved, label, written):
    document, cell = latex_of(saved, label)
    assert cell == written
    assert document.startswith("% !TeX program = pdflatex")
    assert "fontspec" not in document


@pytest.mark.parametrize(
    ("label", "written", "needed"),
    [
        ("喫煙\u3000あり_1", r"\rglmCJK{喫煙}\quad{}\rglmCJK{あり}\_1", "あり喫煙"),
        ("да, 5%", r"\rglmCyrillic{да}, 5\%", "ад"),
        ("φύλο", r"\rglmGreek{φύλο}", "λοφύ"),
        ("x\u0304", "\\rglmLatin{x\u0304}", "x\u0304"),
        ("גיל 65 גיל", r"\rglmHebrew{גיל \rglmLTR{65} גיל}", "56גיל"),
    ],
)
def test_latex_keeps_other_scripts_as_text_for_a_unicode_engine(saved, label, written, needed):
    document, cell = latex_of(saved, label)
    assert cell == written
    assert document.startswith("% !TeX program = lualatex")
    assert "{fontenc}" not in document
    command = written.partition("{")[0]
    assert rf"\newcommand{command}[1]" in document
    assert re.search(rf"\\rglmfont\{command}font{{.*?}}{{(.*?)}}", document)[1] == needed


def test_a_crowded_page_keeps_a_short_heading_to_two_lines():
    def width_of(heading):
        columns = (Column(Cell("Name")), Column(Cell(heading)), *[Column(Cell("OR"))] * 20)
        row = Row((Cell("Age"), Cell(".02"), *[Cell("2.79 (1.31-6.19)")] * 20))
        page = fit(Grid("", columns, (row,), (), Style().marks))
        return (page.widths[1] - 2 * PADDING) / page.font_size

    assert width_of("P value for trend") > 3.73  # "for trend" in Times Bold, in ems.


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch, tmp_path):
    path = saved("t.md")
    before = path.read_bytes()

    def fill_the_disk(self, content):
        self.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device", str(self))

    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space") as refusal:
        saved("t.md", ["other"])
    assert (
        str(refusal.value)
        == f"Cannot save '{path}': No space left on device. Free some space, or choose another disk."
    )
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_word_holds_is_named_with_the_remedy(saved, monkeypatch, tmp_path):
    drafts = []

    def deny(self, target):
        drafts.append(self)
        raise PermissionError(errno.EACCES, "Access is denied", str(self))

    monkeypatch.setattr(type(tmp_path), "replace", deny)
    with pytest.raises(RglmError, match=r"t\.docx': Access is denied\. Close the file"):
        saved("t.docx")
    assert [draft.parent for draft in drafts] == [tmp_path]
    assert not list(tmp_path.iterdir())


def test_a_read_only_file_is_kept(saved):
    path = saved("t.md")
    before = path.read_bytes()
    path.chmod(0o444)
    with pytest.raises(RglmError, match=r"t\.md': the file is read-only"):
        saved("t.md", ["other"])
    assert path.read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_a_new_file_gets_the_usual_mode_and_an_old_one_keeps_its_mode_and_links(saved, tmp_path):
    path = saved("t.md")
    (tmp_path / "usual").touch()
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode
    path.chmod(0o600)
    (tmp_path / "link.md").symlink_to(path)
    saved("link.md", ["other"])
    assert "other" in path.read_text("utf-8")
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("t.pdf", r"\.docx"),
        ("absent/t.md", "create the folder"),
        ("folder.md", "is a folder"),
        ("t" * 300 + ".md", "Choose another name"),
        ("tables\0.md", "Windows path"),
        (None, "needs a file's name"),
    ],
)
def test_bad_paths_are_refused(name, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.md").mkdir()
    with pytest.raises(RglmError, match=said):
        table_of(LABELS).save(name)
