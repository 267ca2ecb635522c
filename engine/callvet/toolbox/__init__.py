"""The agent loop: read a provider's response, check and run its calls, and answer them."""
