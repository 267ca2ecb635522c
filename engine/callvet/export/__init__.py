"""The tool definitions that the model is sent, made from the rules that are enforced."""
