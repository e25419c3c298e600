"""A job's temporary directory, with local copies of a run's layers and with its outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage

from backend.core import storage
from backend.soilmaps.models import COVARIATE_ROLES, Layer, Run
from ml.io.errors import InputError
from ml.io.grid import parse_crs
from ml.io.rasters import assign_missing_crs
from ml.soilmaps.covariates import definitions
from ml.soilmaps.data.point_tables import TableOptions


@dataclass(frozen=True)
class WorkingDirectory:
    run: Run
    path: Path

    @property
    def output_directory(self) -> Path:
        return self.path / "out"

    def get_crs(self, *roles: str) -> str:
        """Return the coordinate system of the run's layer with one of `roles`, or "" if there is no such layer."""
        layer = self.run.layers.filter(role__in=roles).first()
        return layer.crs if layer else ""

    def get_table_options(self, *roles: str) -> TableOptions:
        layer = self.run.layers.filter(role__in=roles).first()
        return TableOptions(layer.column_mapping, layer.encoding) if layer else TableOptions()

    def download_layer(self, role: str) -> Path | None:
        """Copy the file of the run's layer with `role`, if there is one, and return its local path."""
        layer = self.run.layers.filter(role=role).first()
        return self._download_file(layer) if layer else None

    def download_covariates(self) -> list[definitions.Layer]:
        """Copy the run's covariate layers and their legends, and return them in the order of their names."""
        return [
            definitions.Layer(
                path=self._download_file(layer),
                name=layer.name,
                unit=layer.unit,
                is_categorical=layer.role == Layer.Role.CATEGORICAL,
                column=layer.column,
                legend=self._download_legend(layer),
                crs=layer.crs,
            )
            for layer in self.run.layers.filter(role__in=COVARIATE_ROLES).order_by("name")
        ]

    def upload_outputs(self) -> None:
        """Store the files in `output_directory`, and set `run.file_names` without saving the run."""
        self.run.file_names = sorted(path.name for path in self.output_directory.iterdir())
        for file_name in self.run.file_names:
            with (self.output_directory / file_name).open("rb") as file:
                default_storage.save(self.run.get_storage_path(file_name), File(file))

    def _download_file(self, layer: Layer) -> Path:
        path = storage.copy_to_disk(layer.path, self.path / str(layer.pk) / layer.file_name)
        if layer.crs and layer.role in (Layer.Role.DEM, *COVARIATE_ROLES):
            assign_missing_crs(path, parse_crs(layer.crs))
        return path

    def _download_legend(self, layer: Layer) -> Path | None:
        if not layer.legend_path:
            return None
        file_name = f"legend of {definitions.normalise_covariate_name(layer.name)}"  # error messages quote it
        return storage.copy_to_disk(layer.legend_path, self.path / "legends" / file_name)


@contextmanager
def create_working_directory(run: Run) -> Iterator[WorkingDirectory]:
    """Yield a temporary working directory. An InputError in the block becomes a ValidationError, which fails a job."""
    with TemporaryDirectory() as path:
        directory = WorkingDirectory(run, Path(path))
        directory.output_directory.mkdir()
        try:
            yield directory
        except InputError as error:
            raise ValidationError(str(error)) from error
