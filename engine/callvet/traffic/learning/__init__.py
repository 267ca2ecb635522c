"""`callvet learn`: drafting rules from the accepted calls of a decision log. docs/guides/learn.md gives the method."""
