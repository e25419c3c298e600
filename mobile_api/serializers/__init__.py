"""Request and response serializers. A `component_name` keeps a name that generated clients depend on."""
