"""The command's options, progress and messages."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import cast

from backend.curation.cli.terminal import show_progress_bar
from backend.kinds.imports.items import ImportOptions
from backend.kinds.imports.tables import write_table
from ml.contract import StoredFile, UnreadableFileError
from ml.io.errors import InputError
from ml.packages.errors import PackageError
from ml.packages.predictor import BATCH_SIZE, Predictor
from ml.spectra.readers.units import QUANTITIES
from ml.types.predictions import AnyPrediction
from ops.prediction.inputs import PredictionInput
from ops.prediction.tables import TABLES, Row

IMPORT_OPTION_NAMES = ("encoding", "soil_state", "quantity", "axis_unit")


def run_predict_command(arguments: Sequence[str]) -> None:
    """Exit with an error only if nothing could be predicted."""
    options = _build_parser().parse_args(arguments)
    try:
        _write_predictions(options)
    except (PackageError, InputError, UnreadableFileError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _build_parser() -> ArgumentParser:
    parser = ArgumentParser("spadework predict", description="Run a model package. It needs no services or network.")
    parser.add_argument("package_path", type=Path, metavar="MODEL.zip", help="from `spadework export_model`")
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a directory, one file, a table of scans, or a table that names photos"
    )
    parser.add_argument("--out", required=True, type=Path, dest="output_path", metavar="FILE.csv")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        dest="columns",
        metavar="OLD=NEW",
        help='read a column as if it had another heading, as in "Photo=file" or "Notes=ignore"; repeatable',
    )
    parser.add_argument("--encoding", help="of a text table; detected by default")
    scans = parser.add_argument_group("scans that do not specify it")
    scans.add_argument("--soil-state", choices=("field", "dried"))
    scans.add_argument("--quantity", choices=QUANTITIES)
    scans.add_argument("--axis-unit", choices=("nm", "um", "cm-1"))
    return parser


def _get_import_options(options: Namespace) -> ImportOptions:
    columns = {}
    for text in options.columns:
        old_heading, separator, new_heading = text.rpartition("=")
        if not separator:
            raise InputError(f'--column: expected OLD=NEW, got "{text}".')
        columns[old_heading] = new_heading.strip()
    values = {name: value for name, value in vars(options).items() if name in IMPORT_OPTION_NAMES and value}
    return cast(ImportOptions, {"columns": columns, **values})


def _write_predictions(options: Namespace) -> None:
    path: Path = options.path
    output_path: Path = options.output_path
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if output_path.resolve() in (path.resolve(), options.package_path.resolve()):
        raise InputError(f"--out: expected a file that is not an input, got {output_path}.")
    predictor = Predictor(options.package_path)
    table = TABLES[predictor.card.kind]
    all_inputs = table.list_inputs(path, _get_import_options(options))
    inputs = [item for item in all_inputs if (path / item.file_name).absolute() != output_path.absolute()]
    if not inputs:
        raise InputError(f"{path} has no files for a {predictor.card.kind} model.")
    failed_inputs = []

    def iter_rows() -> Iterator[Row]:
        for item, result in _predict_inputs(predictor, inputs):
            identity: Row = {"file": item.file_name, "sample": item.metadata.get("sample")}
            if isinstance(result, UnreadableFileError):
                failed_inputs.append(item)
                sys.stderr.write(f"{item.file_name}: {result}\n")
                yield identity | {"error": str(result)}
            else:
                yield from (identity | row | {"flags": " ".join(result["flags"])} for row in table.build_rows(result))

    codes = [term.code for term in predictor.card.vocabulary]
    output_path.parent.mkdir(parents=True, exist_ok=True)
    write_table(output_path, ["file", *table.list_columns(codes), "flags", "error"], iter_rows())
    predicted_count = len(inputs) - len(failed_inputs)
    summary = f"Wrote {predicted_count:,} predictions to {output_path}. Unreadable: {len(failed_inputs):,}."
    if not predicted_count:
        sys.exit(summary)
    sys.stdout.write(f"{summary}\n")


def _predict_inputs(
    predictor: Predictor, inputs: Sequence[PredictionInput]
) -> Iterator[tuple[PredictionInput, AnyPrediction | UnreadableFileError]]:
    with show_progress_bar() as update_progress:
        for batch_index, batch in enumerate(batched(inputs, BATCH_SIZE, strict=False)):
            update_progress(batch_index * BATCH_SIZE / len(inputs), "Predicting")
            files = list(map(_open_input, batch))
            results = iter(predictor.predict(file for file in files if isinstance(file, StoredFile)))
            for item, file in zip(batch, files, strict=True):
                yield item, next(results) if isinstance(file, StoredFile) else file


def _open_input(item: PredictionInput) -> StoredFile | UnreadableFileError:
    try:
        return item.open()
    except UnreadableFileError as error:
        return error
