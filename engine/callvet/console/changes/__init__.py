"""The life of a change to the staff files: a draft, its preview, publishing it, and the history."""
