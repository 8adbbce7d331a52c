"""Every public function says what it takes and what it returns, and shows an example."""

import inspect
import re

import pytest

import survey_stats as ss


def public_functions():
    found = {f"ss.{name}": getattr(ss, name) for name in ss.__all__}
    found |= {f"ss.bayes.{name}": getattr(ss.bayes, name) for name in ss.bayes.__all__}
    return {name: x for name, x in found.items() if inspect.isfunction(x)}


FUNCTIONS = public_functions()


def test_the_families_functions_are_among_them():
    assert {"ss.effects", "ss.logit", "ss.bayes.logit"} <= FUNCTIONS.keys()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_has_parameters_returns_and_an_example(name):
    text = inspect.getdoc(FUNCTIONS[name]) or ""
    sections = re.findall(r"^(\w+)\n-+\n\S", text, re.MULTILINE)
    assert [x for x in ("Parameters", "Returns", "Examples") if x not in sections] == []
    assert ">>> " in text
