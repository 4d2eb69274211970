"""The merge queue's side on the board. Landers do the git, and report here."""
