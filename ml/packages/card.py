"""The model card: `card.json` for programs, and the same in `README.md` for people."""

import json
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ml.packages.errors import PackageError
from ml.types.metrics import AnyMetrics, Metric
from ml.types.packages import ModelSource

FORMAT_VERSION = 1
MAX_TERM_COUNT = 500
SPLIT_TITLES = {"train": "Training (cross-validated)", "held_out": "Validation", "test": "Test"}


class PackageTerm(BaseModel):
    """A class or a soil property that the model predicts."""

    code: Annotated[str, Field(min_length=1, max_length=64)]
    name: Annotated[str, Field(min_length=1, max_length=100)]
    unit: Annotated[str, Field(max_length=20)] = ""


class ModelCard(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_max_length=2000)

    format: int = FORMAT_VERSION
    kind: str
    encoder: str
    vocabulary: Annotated[list[PackageTerm], Field(max_length=MAX_TERM_COUNT)]
    source: ModelSource
    limits: list[str]

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        try:
            document = json.loads(content)
            if (format_version := document["format"]) > FORMAT_VERSION:
                raise PackageError(
                    f"This package is from a later release: it has format {format_version}, expected a format up to "
                    f"{FORMAT_VERSION}. Upgrade Spadework."
                )
            card = cls.model_validate(document)
        except ValidationError as error:
            first_error = error.errors()[0]
            raise PackageError(f"card.json: {'.'.join(map(str, first_error['loc']))}: {first_error['msg']}.") from error
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, RecursionError) as error:
            raise PackageError('card.json: expected a JSON object with an integer "format".') from error
        if not card.source["licence"] or not card.source["metrics"].keys() & SPLIT_TITLES.keys():
            raise PackageError("card.json: source: expected a licence, and the metrics of at least one split.")
        if "\\u0000" in card.model_dump_json():  # which PostgreSQL cannot store
            raise PackageError("card.json: expected text without NUL characters.")
        return card

    def render_markdown(self) -> str:
        source = self.source
        data_description = "synthetic data" if source["is_synthetic"] else "that campaign's labels"
        lines = [
            f"# {source['version']}, from {source['campaign']}",
            f"\nA Spadework {self.kind} model, trained on {source['trained_on']} with {data_description}.",
            "\n    spadework predict MODEL.zip PATH --out predictions.csv\n    spadework import_model SLUG MODEL.zip",
            f"\n## Licence\n\n{source['licence']}",
            "\n## Vocabulary\n\n| Code | Name | Unit |\n|---|---|---|",
            *(_format_row(term.code, term.name, term.unit) for term in self.vocabulary),
            "\n## Data\n\n| Labelled observations | Training | Validation | Test |\n|---|---|---|---|",
            *(
                _format_row(code, *(counts.get(split, 0) for split in SPLIT_TITLES))
                for code, counts in sorted(source["class_counts"].items())
            ),
            "\n## Metrics\n\n| Split | Metric | Examples | Value | 95% interval | Trivial baseline |",
            "|---|---|---|---|---|---|",
            *self._format_metric_rows(),
            "\n## Limits\n",
            *(f"- {limit}" for limit in self.limits),
        ]
        return "\n".join(lines) + "\n"

    def _format_metric_rows(self) -> Iterator[str]:
        for split, title in SPLIT_TITLES.items():
            if metrics := self.source["metrics"].get(split):
                for name, example_count, metric in _list_main_metrics(metrics):
                    interval = f"{metric['low']} to {metric['high']}"
                    yield _format_row(title, name, example_count, metric["value"], interval, metric["baseline"])


def _list_main_metrics(metrics: AnyMetrics) -> list[tuple[str, int, Metric]]:
    """Return the name, the example count and the value of each metric that the README shows."""
    if "properties" not in metrics:
        return [(name, metrics["examples"], metric) for name, metric in metrics["overall"].items()]  # type: ignore[misc]
    return [
        (f"{row['property']} {name}, {row['scans']}, {'-'.join(map(str, row['range_nm']))} nm", row["examples"], metric)
        for row in metrics["properties"]
        for name, metric in (("r2", row["r2"]), ("rmse", row["rmse"]), ("coverage", row["coverage"]))
    ]


def _format_row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"
