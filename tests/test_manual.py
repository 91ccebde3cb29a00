"""The manual covers the public names, its examples run, and its links lead somewhere."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import rglm
from rglm.families.family import Family

ROOT = Path(__file__).parents[1]
TOPICS = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("vignettes/*.md")])
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *TOPICS]
PUBLIC = {name: getattr(rglm, name) for name in rglm.__all__}


def read(path):
    return (ROOT / path).read_text("utf-8")


def prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.DOTALL | re.MULTILINE)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_lists_exactly_the_public_names():
    section = read("docs/reference.md").split("## ")[1]
    listed = re.findall(r"`(\w+)`", section)
    assert sorted(listed) == sorted(PUBLIC)


def test_the_fields_in_the_reference_exist():
    fields = re.findall(r"`m\.(\w+)`", read("docs/reference.md"))
    births = rglm.load_data("birthwt")
    models = [rglm.glm_nb("ftv ~ age", births), rglm.polr("ftv ~ age", births)]
    assert fields
    assert [name for name in fields if not any(hasattr(model, name) for model in models)] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_of_its_own(name):
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(PUBLIC[name]))
    assert any(re.search(rf"\b{name}\b", example.source) for example in examples)


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if isinstance(value, Family)])
def test_a_family_s_example_runs(name):
    """pytest collects the examples of functions and classes, but not those of instances."""
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(PUBLIC), name, None, None)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(TOPICS) - {ROOT / link for link in links("README.md")} == set()


def test_continuous_integration_runs_the_readme_s_test_command():
    (command,) = re.findall(r"^python3 .*pytest$", read("README.md"), flags=re.MULTILINE)
    assert command in read(".ci/run")
