"""The kinds of observation. The shared loop looks a kind up in `KINDS`, and calls it through `base.Kind`."""

from backend.kinds.leaf import LEAF
from backend.kinds.profile import PROFILE
from backend.kinds.registry import KINDS, get_modelled_kinds, kind_choices, register_kind
from backend.kinds.site import SITE
from backend.kinds.spectrum import SPECTRUM

__all__ = ["KINDS", "get_modelled_kinds", "kind_choices", "register_kind"]

register_kind(LEAF)
register_kind(PROFILE)
register_kind(SPECTRUM)
register_kind(SITE)
