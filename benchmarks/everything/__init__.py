"""The time and memory of all that the registry offers, at three sizes and in awkward shapes."""
