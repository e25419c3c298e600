"""Transfer from a moist field spectrum to the spectrum of the same soil when dried."""
