"""What `aperture demo` and `aperture replay` share: a provider that only counts, and a proxy in scratch state."""
