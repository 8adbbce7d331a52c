import ast

LAYERS = [
    "core",
    "display",
    "formula",
    "data",
    "geography",
    "estimation",
    "models",
    "bayes",
    "classifiers",
    "inference",
    "population",
    "store",
    "report",
    "study",
]


def test_a_folder_imports_only_those_above_it(root):
    upward = []
    for path in (root / "survey_stats").glob("*/**/*.py"):
        allowed = LAYERS[: LAYERS.index(path.relative_to(root).parts[1]) + 1]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("survey_stats."):
                upward += [(path.name, node.module)] * (node.module.split(".")[1] not in allowed)
    assert upward == [("contract.py", "survey_stats.store")]  # for fit.save
