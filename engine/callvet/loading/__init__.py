"""From the files of a rule folder to one frozen rule set, or to a list of mistakes."""
