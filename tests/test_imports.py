from graphlib import TopologicalSorter

import grimp


def test_no_module_is_in_an_import_cycle():
    """import-linter compares siblings, so it misses a cycle through a package's own __init__.py."""
    graph = grimp.build_graph("cronctl", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises CycleError, which names the modules
    assert order.index("cronctl.errors") < order.index("cronctl.cli")
