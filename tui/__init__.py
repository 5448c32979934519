"""What the user sees: the dashboard and the `aperture` command."""
