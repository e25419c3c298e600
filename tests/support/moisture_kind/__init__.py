"""A toy kind: a text file with one soil moisture reading, classified as dry or wet. See docs/adding-a-kind.md."""

from backend.kinds.base import ExpertReview, FileFormat, FileInfo, Kind, Learner, Outputs
from backend.kinds.imports.tables import write_table
from backend.kinds.vocabulary import Vocabulary
from ml.contract import UnreadableFileError


def parse_reading(file):
    content = file.read(32)
    try:
        return float(content)
    except ValueError as error:
        raise UnreadableFileError(f"expected a number, got {content!r}") from error


class ReadingFormat(FileFormat):
    def inspect(self, file, defaults):
        parse_reading(file)
        return FileInfo("text/plain", "txt", metadata={})


class MoistureLearner(Learner):
    def get_encoder_classes(self):
        from tests.support.moisture_kind.model import MoistureEncoder

        return [MoistureEncoder]

    def get_model_class(self):
        from tests.support.moisture_kind.model import MoistureModel

        return MoistureModel


class MoistureOutputs(Outputs):
    def get_exporters(self):
        return {"moisture-labels": write_labels}


def write_labels(items, vocabulary, output_path):
    rows = [{"id": item.name, "class": vocabulary[item.value["label"]]} for item in items if item.is_label]
    write_table(output_path, ["id", "class"], rows)
    return f"Wrote {len(rows)} labels."


MOISTURE = Kind(
    name="moisture",
    files=ReadingFormat(max_count=1),
    vocabulary=Vocabulary(presets={"binary": ("dry", "wet")}),
    outputs=MoistureOutputs(),
    learner=MoistureLearner(),
    review=ExpertReview(),
)
