"""The inbox, where a visitor who can only fetch a URL leaves a note."""
