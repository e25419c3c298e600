"""An observation's flags and model version as text columns, for exports and tiles."""

from django.contrib.postgres.fields import ArrayField
from django.db.models import Case, F, Func, Q, TextField, Value, When
from django.db.models.fields.json import KT

from backend.kinds.registry import build_property_filter


def build_flags_expression() -> Case:
    """Join the observation's flags and, unless a label replaces all of its prediction, the prediction's."""
    text_array = ArrayField(TextField())
    prediction_flags = Func(
        F("prediction"),
        template="ARRAY(SELECT jsonb_array_elements_text(%(expressions)s -> 'flags'))",
        output_field=text_array,
    )
    observation_flags = Func(F("flags"), template="%(expressions)s::text[]", output_field=text_array)
    applicable_flags = Case(When(_build_shown_prediction_filter(), then=prediction_flags), output_field=text_array)
    flags = Func(observation_flags, applicable_flags, function="array_cat", output_field=text_array)
    text = Func(flags, Value(" "), function="array_to_string", output_field=TextField())
    without_flags = When(flags=[], prediction__flags=[], then=Value(""))  # spares most rows the subquery
    return Case(without_flags, default=text, output_field=TextField())


def build_model_expression() -> Case:
    """Select the name of the model version whose prediction the row shows."""
    return Case(When(_build_shown_prediction_filter() & Q(has_model_prediction=True), then=KT("prediction__model")))


def _build_shown_prediction_filter() -> Q:
    return Q(is_confirmed=False) | build_property_filter()
