"""What drives work from users' machines."""
