"""Issues of other trackers: bringing them in, with their comments, and following them."""
