"""The JSON that is exchanged with Label Studio."""

from typing import NotRequired, TypedDict

from ml.contract import Json


class ProjectConfig(TypedDict):
    title: str
    description: str
    label_config: str
    expert_instruction: str
    model_version: str
    show_collab_predictions: bool
    enable_empty_annotation: bool


class Preannotation(TypedDict):
    """What Label Studio calls a prediction."""

    model_version: str
    score: float
    result: list[Json]


class TaskContent(TypedDict):
    data: Json  # the form's variables, and the key of the ReviewTask under "task"
    predictions: list[Preannotation]


class Annotation(TypedDict):
    id: int
    result: object  # a list of regions, but Label Studio accepts any JSON
    was_cancelled: bool  # True for a skip
    completed_by: int
    updated_by: NotRequired[int | None]
    parent_prediction: NotRequired[int | None]
    lead_time: float | None  # in seconds
    updated_at: str
