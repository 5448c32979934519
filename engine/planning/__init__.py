"""Plans, their prices and notes, and the autopilot that makes them."""
