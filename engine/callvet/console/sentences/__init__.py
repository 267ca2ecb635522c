"""Rules in plain sentences, in the reader's language."""

from callvet.console.sentences.rules import Explained, explain, rule_sentence

__all__ = ["Explained", "explain", "rule_sentence"]
