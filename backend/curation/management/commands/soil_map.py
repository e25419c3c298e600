import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from backend.campaigns.models import Campaign
from backend.curation.cli.mapping import MappingCommand
from backend.curation.cli.terminal import format_table
from backend.curation.settings_fields import add_settings_options, build_settings
from backend.soilmaps import services
from backend.soilmaps.models import SoilMap
from backend.soilmaps.selection import DEPTH_FIELDS, DepthInterval, Selection, StandardDepths, get_explicit_depth
from ml.io.text import decode_text
from ml.soilmaps.outputs.summary import build_comparison_table
from ml.soilmaps.settings import Settings


class Command(MappingCommand):
    help = "Make a soil map with its report; or, with --rules, the next version of one."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("--points", metavar="F", help="a GIS file, or a table with x and y or with degrees")
        source.add_argument("--polygons", metavar="F", help="an old soil map: GeoPackage, shapefile or GeoJSON")
        source.add_argument("--observations", action="store_true", help="the campaign's confirmed observations")
        source.add_argument("--rules", type=Path, metavar="F", help="an edited rules.txt of the map with this --name")
        parser.add_argument("--test-points", metavar="F", help="independent points, like --points")
        parser.add_argument("--legend", metavar="F", help="a table from map units to higher levels")
        add_settings_options(parser.add_argument_group("the model"), Settings)
        add_settings_options(parser.add_argument_group("standard depths"), StandardDepths)
        add_settings_options(parser.add_argument_group("with --observations"), Selection)
        parser.set_defaults(**dict.fromkeys(DEPTH_FIELDS))  # distinguishes an explicit depth from the default

    def handle(self, slug: str, name: str, out: Path, rules: Path | None, **options: Any) -> None:
        campaign = self.get_campaign(slug)
        self.check_points(campaign, options)
        if options["preview"]:
            return
        settings = build_settings(Settings, options)
        selection = build_settings(Selection, options)
        depth_cm = get_explicit_depth(selection, options)
        standard_depths = build_settings(StandardDepths, options)
        if rules and standard_depths.depths:
            raise CommandError("--rules edits one map, so it does not take --depths. Use --top-cm and --bottom-cm.")
        if rules:
            base_map = _find_map_with_rules(campaign, name or settings.target, depth_cm)
            with self.prepare_run(campaign, services.REVISION_LAYER_ROLES, options, out) as layers:
                soil_map = services.request_revision(base_map, None, decode_text(rules.read_bytes()), layers)
                self._collect_map(soil_map, out)
            return
        observation_selection = selection if options["observations"] else None
        with self.prepare_run(campaign, services.MAP_LAYER_ROLES, options, out) as layers:
            soil_maps = services.request_maps(
                campaign, None, name, layers, settings, observation_selection, depth_cm, standard_depths
            )
            if standard_depths.depths:
                self._collect_intervals(soil_maps, out)
            else:
                self._collect_map(soil_maps[0], out)

    def _collect_intervals(self, soil_maps: Sequence[SoilMap], output_directory: Path) -> None:
        """Write each map to a subdirectory. An interval that fails does not prevent the others."""
        names_by_message = defaultdict(list)
        for soil_map in soil_maps:
            interval_name = f"{soil_map.top_cm:g}-{soil_map.bottom_cm:g}cm"
            try:
                self._collect_map(soil_map, output_directory / interval_name)
            except CommandError as error:
                names_by_message[str(error)].append(interval_name)
        if names_by_message:
            raise CommandError("\n".join(f"{', '.join(names)}: {text}" for text, names in names_by_message.items()))

    def _collect_map(self, soil_map: SoilMap, output_directory: Path) -> None:
        self.collect_results(soil_map, output_directory)
        metrics = json.loads((output_directory / "figures.json").read_text())
        if table := build_comparison_table(metrics):
            self.stdout.write(format_table(table))


def _find_map_with_rules(campaign: Campaign, name: str, depth_cm: DepthInterval | None) -> SoilMap:
    """Return the newest version with rules of the single map that `name` and `depth_cm` identify."""
    versions = SoilMap.objects.filter(campaign=campaign, finished_at__isnull=False).exclude(rules="")
    newest_by_name = {soil_map.display_name: soil_map for soil_map in versions.order_by("version")}
    matches = [
        soil_map
        for soil_map in newest_by_name.values()
        if name in (soil_map.name, soil_map.display_name) and depth_cm in (None, (soil_map.top_cm, soil_map.bottom_cm))
    ]
    if len(matches) == 1:
        return matches[0]
    if not depth_cm and name in newest_by_name:
        return newest_by_name[name]
    choices = "; ".join(sorted(newest_by_name)) or "none yet"
    raise CommandError(f'--name: expected a map that has rules, got "{name}". Maps with rules: {choices}.')
