"""The base class of the commands for soil maps and sampling plans."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from backend.campaigns.commands import CampaignCommand
from backend.campaigns.models import Campaign
from backend.core import storage
from backend.curation.cli.imports import add_import_options, convert_input_errors, get_import_options
from backend.curation.cli.jobs import wait_for_job
from backend.curation.cli.layers import parse_layer_argument, store_layer
from backend.curation.imports.pipeline import remember_columns, run_import
from backend.curation.imports.point_layers import get_applied_columns
from backend.curation.imports.requests import ImportRequest, format_source
from backend.soilmaps import files
from backend.soilmaps.models import POINT_ROLES, Layer, Run
from ml.io.errors import InputError
from ml.soilmaps.data.point_tables import TableOptions


class MappingCommand(CampaignCommand):
    """Each option that names a layer's file has the name of that layer's role."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--out", type=Path, metavar="DIR", help="receives the results; required without --preview")
        parser.add_argument("--name", default="", help="as members see it")
        parser.add_argument("--dem", metavar="F", help="a GeoTIFF of elevation in metres; its grid is the result's")
        repeatable: dict[str, Any] = {"action": "append", "default": [], "metavar": "F"}
        parser.add_argument("--covariate", help='a GeoTIFF; "NAME (UNIT)=F" names it; repeatable', **repeatable)
        parser.add_argument(
            "--categorical", help="a GeoTIFF of codes, F:LEGEND.csv, or polygons as F:COLUMN; repeatable", **repeatable
        )
        parser.add_argument("--crs", default="", help="of the points' x and y, such as EPSG:32633")
        add_import_options(parser)

    def check_points(self, campaign: Campaign, options: dict[str, Any]) -> None:
        """Print how the points are read, and add the campaign's remembered column mapping to `options`.

        Beside other points, test points take those of the mappings that match their headings.
        """
        role = next((role for role in POINT_ROLES if options.get(role)), None)
        if not role:
            if options["preview"] or options["columns"]:
                raise CommandError("--preview and --column require a table of points.")
            return
        path = parse_layer_argument(options[role]).path
        request = ImportRequest(campaign, role, path, get_import_options(options), is_preview=True)
        with convert_input_errors():
            summary = run_import(request)
        self.stdout.write("\n".join([*format_source(request.source), *summary.lines]))
        options["columns"] = list(get_applied_columns(request).items())
        if not options["preview"]:
            remember_columns(request)

    @contextmanager
    def prepare_run(
        self, campaign: Campaign, roles: Sequence[str], options: dict[str, Any], output_directory: Path | None
    ) -> Iterator[list[Layer]]:
        """Create `output_directory`, and store and yield the layers that `options` name for `roles`.

        On exit, each new layer that no run uses is deleted, so that a failed command leaves none.
        """
        if not output_directory:
            raise CommandError("--out is required.")
        table_options = TableOptions(dict(options["columns"]), options["encoding"] or "")
        existing_ids = set(campaign.layers.values_list("pk", flat=True))
        layers = []
        try:
            output_directory.mkdir(parents=True, exist_ok=True)
            for role in roles:
                arguments = options[role] if isinstance(options[role], list) else [options[role]]
                for text in filter(None, arguments):
                    layers.append(
                        store_layer(campaign, role, parse_layer_argument(text), options["crs"], table_options)
                    )
            yield layers
        except (InputError, OSError) as error:
            raise CommandError(error) from error
        finally:
            for layer in set(layers):
                if layer.pk not in existing_ids and not layer.is_in_use():
                    files.delete_layer(layer)

    def collect_results(self, run: Run, output_directory: Path) -> None:
        """Wait for the job of `run`, and copy its files to `output_directory`. A failed run is deleted."""
        job = run.job
        assert job is not None
        wait_for_job(job)
        run.refresh_from_db()
        if not run.finished_at:
            files.delete_run(run)
            raise CommandError(job.message)
        for name in run.file_names:
            storage.copy_to_disk(run.get_storage_path(name), output_directory / name)
        self.stdout.write(f"{run.summary}\nWrote {run} to {output_directory}: {', '.join(run.file_names)}.")
