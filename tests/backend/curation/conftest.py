import pytest
from django.template import Variable, VariableDoesNotExist
from django.template.base import Node


@pytest.fixture(autouse=True)
def forbid_undefined_template_variables(monkeypatch):
    """Fail a test in which one of this project's templates refers to a variable or attribute that does not exist.

    Django renders those as nothing. Its option `string_if_invalid` would miss `{% if %}` and `{% for %}`, and would
    also apply to the admin's templates, which rely on undefined variables.
    """
    render_node = Node.render_annotated
    resolve_variable = Variable.resolve
    node_stack = []
    undefined_variables = set()

    def render_and_track(node, context):
        node_stack.append(node)
        try:
            return render_node(node, context)
        finally:
            node_stack.pop()

    def resolve_and_record(variable, context):
        try:
            return resolve_variable(variable, context)
        except VariableDoesNotExist:
            if node_stack and "site-packages" not in node_stack[-1].origin.name:
                undefined_variables.add(f"{node_stack[-1].origin.template_name}: {variable}")
            raise

    monkeypatch.setattr(Node, "render_annotated", render_and_track)
    monkeypatch.setattr(Variable, "resolve", resolve_and_record)
    yield
    assert undefined_variables == set()
