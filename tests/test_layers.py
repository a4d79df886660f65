"""The shape of the source: each folder imports only those before it, and hosts keep their names to themselves."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
ENGINE = ("model", "storage", "reading", "meter", "recall", "strategies", "control", "hosts", "catalog")
LAYERS = [*(f"engine.{name}" for name in ENGINE), "widgets", "tui"]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
    for folder in ("engine", "widgets", "tui")
    for path in (ROOT / folder).rglob("*.py")
    if path.name != "__init__.py"
}


def imports(module):
    """Those inside functions and under TYPE_CHECKING too."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("ctxtop.")):
            base = module.split(".")[: -node.level] if node.level else []
            target = ".".join([*base, *filter(None, [(node.module or "").removeprefix("ctxtop.")])])
            yield from filter(MODULES.__contains__, [target, *(f"{target}.{name.name}" for name in node.names)])


def layer(module):
    return next(at for at, name in enumerate(LAYERS) if module.startswith(f"{name}."))


def test_each_folder_imports_only_those_before_it():
    assert [(module, other) for module in MODULES for other in imports(module) if layer(other) > layer(module)] == []


def test_there_is_no_import_circle():
    order = TopologicalSorter({module: set(imports(module)) for module in MODULES}).static_order()
    assert len(list(order)) == len(MODULES)


def test_only_the_registry_imports_a_host_and_no_host_imports_another():
    def package(module):
        return module.split(".")[:3] if module.startswith("engine.hosts.") else None

    crossings = {
        module for module in MODULES for other in imports(module) if package(other) not in (None, package(module))
    }
    assert crossings == {"engine.catalog.registry"}


def test_no_logic_names_a_host_outside_its_package():
    def named(tree):
        prose = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            text = node.value if isinstance(node, ast.Constant) and id(node) not in prose else getattr(node, "id", "")
            if isinstance(text, str) and re.search(r"(?i)(?<![a-z])(dsh|codex|claude|omp|pi)(?![a-z])", text):
                yield text

    outside = [module for module in MODULES if not module.startswith(("engine.hosts.", "engine.catalog.registry"))]
    assert [(module, text) for module in outside for text in named(MODULES[module])] == []


def test_every_module_and_public_class_says_what_it_is_for():
    def bare(module):
        classes = [node for node in MODULES[module].body if isinstance(node, ast.ClassDef) and node.name[0] != "_"]
        return [getattr(node, "name", "") for node in (MODULES[module], *classes) if not ast.get_docstring(node)]

    assert {module: names for module in MODULES if (names := bare(module))} == {}
