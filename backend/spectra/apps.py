from django.apps import AppConfig

from backend.kinds.spectrum import SPECTRUM


class SpectraConfig(AppConfig):
    name = "backend.spectra"

    def ready(self) -> None:
        from backend.spectra.hooks import SpectrumHooks  # imports models

        SPECTRUM.hooks = SpectrumHooks()
