"""Building a package from a stored model."""

from collections.abc import Mapping

from ml.contract import Encoder
from ml.packages.archive import Files, ModelPackage
from ml.packages.card import ModelCard, PackageTerm
from ml.packages.graphs import check_graphs, remove_graph_metadata
from ml.packages.kinds import get_package_kind
from ml.types.packages import ModelSource

GENERAL_LIMIT = (
    "The metrics describe the source's data. Accuracy elsewhere is usually lower: measure it on local labels."
)


def build_package(
    kind_name: str, files: Files, encoder: Encoder, names_by_code: Mapping[str, str], source: ModelSource
) -> ModelPackage:
    """Return the package of the model that is stored as `files`, without the data of single observations.

    Args:
        encoder: The installation's instance of the encoder that the model names.
        names_by_code: The names of the campaign's classes or properties.
    """
    kind = get_package_kind(kind_name)
    model_files = kind.remove_private_data(files)
    model = kind.model_class.load(model_files)
    vocabulary = [
        PackageTerm(code=code, name=names_by_code.get(code, code), unit=unit)
        for code, unit in kind.get_units_by_code(model).items()
    ]
    metrics = {split: kind.remove_private_metrics(metrics) for split, metrics in source["metrics"].items()}
    card = ModelCard(
        kind=kind_name,
        encoder=model.encoder,
        vocabulary=vocabulary,
        source={**source, "metrics": metrics},
        limits=[GENERAL_LIMIT, *kind.limits],
    )
    runtime_files = kind.export_runtime_files(model, encoder)
    package = ModelPackage(card, _remove_metadata(model_files), _remove_metadata(runtime_files))
    check_graphs(package.data_files)  # so that the author learns of a graph that nobody could import
    return package


def _remove_metadata(files: Files) -> Files:
    return {
        name: remove_graph_metadata(content) if name.endswith(".onnx") else content for name, content in files.items()
    }
