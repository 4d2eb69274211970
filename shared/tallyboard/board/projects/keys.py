"""Finding a project by its key or an alias."""

PROJECT_KEY = "coalesce((SELECT project FROM project_alias WHERE alias = :project), :project)"
"""The key that the argument `project`, a key or an alias, stands for."""
