"""The columns of a table of profiles or of their layers."""

from dataclasses import replace

from ml.io.roles import BOTTOM, DEPTH, PLACE, SAMPLE, TOP, Role

DEPTH_ROLES = (TOP, BOTTOM, DEPTH)
PROFILE_ID = replace(
    PLACE,
    label="Profile or site ID",
    spellings=(*PLACE.spellings, "pedon pedon_id peiid profile_no pit_no site_no point_id core_id borehole", "id"),
)
LAYER_SAMPLE = replace(SAMPLE, spellings=("sample sample_id sample_code", "sample_name sample_no bag bag_code"))
SOIL_CLASS = Role("soil", "Soil class", ("soil", "soil_class soil_group soil_type soil_name", "wrb taxonomy taxonname"))

DESIGNATION = Role(
    "designation", "Horizon designation", ("designation horizon_designation", "horizon horizon_name hzname hz")
)
HORIZON_CLASS = Role("horizon_class", "Horizon class", ("horizon_class diagnostic_horizon", "class label"))
COLOUR = Role(
    "colour",
    "Moist Munsell colour",
    (
        "munsell_moist moist_munsell colour_moist color_moist moist_colour moist_color",
        "munsell munsell_code munsell_colour munsell_color",
        "colour color matrix_colour matrix_color",
    ),
)
DRY_COLOUR = Role(
    "colour_dry", "Dry Munsell colour", ("munsell_dry dry_munsell", "colour_dry color_dry dry_colour dry_color")
)
TEXTURE = Role("texture", "Texture class", ("texture texture_class field_texture", "texture_code texcl"))
STRUCTURE = Role("structure", "Structure", ("structure soil_structure", "structure_type"))
COARSE_FRAGMENTS = Role(
    "coarse_fragments_pct",
    "Coarse fragments by volume",
    ("coarse_fragments_pct coarse_fragments rock_fragments rock_fragments_pct", "stoniness stones fragvol fragvoltot"),
)
DISTINCTNESS = Role("boundary_distinctness", "Boundary distinctness", ("boundary_distinctness distinctness",))
TOPOGRAPHY = Role("boundary_topography", "Boundary shape", ("boundary_topography boundary_shape topography",))

BOUNDARY = Role("boundary", "Boundary distinctness and shape", ("boundary lower_boundary",))
MUNSELL_PARTS = (
    Role("hue", "Munsell hue", ("hue m_hue moist_hue",)),
    Role("munsell_value", "Munsell value", ("munsell_value m_value moist_value", "value")),
    Role("chroma", "Munsell chroma", ("chroma m_chroma moist_chroma",)),
)
DESCRIPTION_ROLES = (
    *(DESIGNATION, HORIZON_CLASS, COLOUR, DRY_COLOUR, TEXTURE, STRUCTURE),
    *(COARSE_FRAGMENTS, DISTINCTNESS, TOPOGRAPHY, BOUNDARY, *MUNSELL_PARTS),
)
