import runpy
from pathlib import Path

import docx

VIGNETTES = Path(__file__).parents[1] / "vignettes"


def test_heart_disease_gives_the_published_odds_ratio(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(VIGNETTES / "heart_disease.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Analysis of Deviance Table" in printed
    assert "2.19" in printed
    cells = [cell.text for row in docx.Document("table2.docx").tables[0].rows for cell in row.cells]
    assert any(text.startswith("2.20 (") for text in cells)
