"""Forums, threads and posts, and searching them with the tasks."""
