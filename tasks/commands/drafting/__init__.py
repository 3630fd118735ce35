"""`phosflow init`: from a lab's files to a study that runs."""
