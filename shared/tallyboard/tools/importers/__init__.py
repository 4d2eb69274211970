"""Reading other trackers' exports, and bringing their issues onto a board."""
