"""What only spectra need from the database. The shared loop reaches it through `hooks.SpectrumHooks`."""
