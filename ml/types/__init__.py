"""The JSON types of predictions, labels and metrics. Their keys are stored in the database and sent to clients.

These modules import only the standard library, so every layer may import them.

How to choose a type:

- Code for one kind uses that kind's type, such as `LeafPrediction` or `ProfileLabel`.
- The shared loop uses the unions `AnyPrediction`, `AnyLabel` and `AnyMetrics`. Keys that all members have, such as
  `flags`, `confidence` and `model`, can be read directly. The members are final, so `"horizons" in value` narrows a
  union without a cast.
- Django types a JSONField as `Any`, so a stored value can be passed as any of these types without a cast.
- `ml.contract.Example` and `Evaluation` are generic, with `Any` as the default. A model declares
  `Example[LeafLabel]` and `Evaluation[ClassificationMetrics]`, and the shared loop leaves the parameter out. An
  interface that receives one kind's value from the shared loop should be generic in the same way.

mypy allows `value[key]` for a `NotRequired` key. The comment on each such key says when it is present.
"""
