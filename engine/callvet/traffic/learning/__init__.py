"""`callvet learn`: drafting rules from the accepted calls of a decision log. docs/learn.md gives the method."""
