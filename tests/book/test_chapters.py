"""What every chapter must have. nbval tests what they compute."""

import re
import tomllib
from operator import attrgetter

import nbformat
import pytest
from chapters import BOOK, CHAPTERS, NOTEBOOKS, ROOT, text

import rbmlib.conformance
import rbmlib.estimators

LABEL = re.compile(r"^\$\$ \(([\w-]+)\)$", re.M)
REQUIRED = {
    "00-start": "conditioning standard-error sigmoid",
    "01-energy": "gibbs-distribution boltzmann-machine marginal energy factors "
    "markov-property partition-function",
    "02-gibbs": "product-of-experts free-energy hidden-factorise visible-factorise "
    "hidden-sigmoid visible-sigmoid firing-rate feed-forward chain-step invariant "
    "convergence gibbs-invariant",
    "03-gradient": "two-terms gradient-w gradient-b gradient-c sum-over-v sum-over-h",
    "04-contrastive-divergence": "cd-w cd-b cd-c cd-loss cd-bias persistent "
    "centred-biases centred-gradient",
    "05-tempering": "tempered swap detailed-balance swap-invariant swap-rate "
    "jump-balance",
    "06-evaluation": "z-over-h importance ais-unbiased optimistic raise "
    "control-variate floor two-parts pseudo-likelihood",
    "07-convolution": "gaussian-energy gaussian-conditionals sigma-gradient "
    "conv-energy conv-fields conv-gradient equivariance",
    "08-pooling": "hard-max pooled-conditional pooling-unit pooled-free-energy "
    "belief-net greedy-bound",
    "09-conditional": "independence-cost conditional-energy conditional-likelihood "
    "conditional-gradient autoregressive",
    "10-rnn-rbm": "rnn-state togetherness emitted through-time sequence-cd",
    "11-discriminative": "softmax label-energy label-posterior discriminative-gradient "
    "hybrid unlabelled",
    "12-three-way": "sliced factored factor-gradient flow gated-label",
    "13-your-own": "exponential-family mean-is-slope binomial lateral",
    "14-reparametrization": "two-stages pathwise general-path elbo",
    "15-reinforce": "score-identity baseline best-baseline leave-one-out disarm "
    "straight-bias model-term-again rbm-reinforce",
}
every_chapter = pytest.mark.parametrize("chapter", CHAPTERS)


def unchecked(cells):
    """The numbered equations whose check does not pass in the very next cell."""
    missing = []
    for cell, after in zip(cells, [*cells[1:], {}], strict=True):
        printed = "".join(output.get("text", "") for output in after.get("outputs", []))
        if cell.cell_type == "markdown":
            labels = LABEL.findall(cell.source)
            missing += [x for x in labels if f"✓ Equation '{x}'" not in printed]
    return missing


@pytest.mark.parametrize("chapter", NOTEBOOKS)
def test_every_numbered_equation_has_a_check_beside_it(chapter):
    prose = text(chapter, "markdown")
    labels = LABEL.findall(prose)
    assert set(REQUIRED[chapter].split() if chapter in CHAPTERS else ()) <= set(labels)
    assert unchecked(NOTEBOOKS[chapter]) == []
    others = re.findall(r"\$\$ *\(|\{math\}|\\begin\{(?:equation|align)\}|\\tag", prose)
    assert len(others) == len(labels), (
        "Number equations only with a last line '$$ (label)'"
    )


def test_the_index_has_every_equation_and_names_code_that_exists():
    index = tomllib.loads((BOOK / "equations.toml").read_text())
    assert list(index) == [
        x for name in NOTEBOOKS for x in LABEL.findall(text(name, "markdown"))
    ]
    assert all(callable(attrgetter(name)(rbmlib)) for _, name in index.values())


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_an_equation_of_another_chapter_is_linked_by_its_right_number(name):
    prose = text(name, "markdown")
    assert set(re.findall(r"\{eq\}`([\w-]+)`", prose)) <= set(LABEL.findall(prose))
    for number, page, label in re.findall(
        r"\[\(([\d.]+)\)\]\(([\w-]+).ipynb#([\w-]+)", prose
    ):
        place = 1 + LABEL.findall(text(page, "markdown")).index(label)
        assert number == f"{int(page[:2])}.{place}"


def test_an_equation_without_a_check_is_noticed():
    equation = nbformat.v4.new_markdown_cell("$$\n1 = 2\n$$ (absurd)")
    assert unchecked([equation, nbformat.v4.new_code_cell("pass")]) == ["absurd"]


@every_chapter
def test_each_widget_has_a_prediction_before_and_a_moral_after(chapter):
    cells = CHAPTERS[chapter]
    taught = [
        i
        for i, cell in enumerate(cells)
        if cell.cell_type == "code" and "explore(" in cell.source
    ]
    assert len(taught) >= 2
    for i in taught:
        if "autoplay" not in cells[i].source:  # the book's opening picture
            assert "**Predict.**" in cells[i - 1].source
            assert "**Notice**" in cells[i + 1].source


@every_chapter
def test_each_exercise_has_a_folded_solution(chapter):
    prose = text(chapter, "markdown")
    exercises = re.findall(r":::\{exercise\} .*\n:label: (\S+)", prose)
    assert len(exercises) >= 4
    assert re.findall(r":::\{solution\} (\S+)\n:class: dropdown", prose) == exercises


@pytest.mark.parametrize("chapter", NOTEBOOKS)
def test_outputs_are_stored_whole_and_nothing_is_exempt_from_nbval(chapter):
    code = [cell for cell in NOTEBOOKS[chapter] if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for cell in code:
        assert "nbval" not in f"{cell.source}{cell.metadata}".lower()
        assert not any(output.get("name") == "stderr" for output in cell.outputs)
    assert "widget-view" not in (BOOK / f"{chapter}.ipynb").read_text()


@every_chapter
def test_it_is_in_the_contents_and_its_links_lead_somewhere(chapter):
    prose = text(chapter, "markdown")
    assert f"book/{chapter}" in (ROOT / "_toc.yml").read_text()
    for target in re.findall(r"\]\(([\w-]+\.(?:md|ipynb))", prose):
        assert (BOOK / target).exists()
    assert "(glossary.md#" in prose
    citations = re.findall(r"\[(\w+)[^][]* \((\d+)\)\]\(bibliography.md#(\w+)", prose)
    assert citations
    for author, year, key in citations:
        assert key.startswith(author.lower()) and key.endswith(year)
