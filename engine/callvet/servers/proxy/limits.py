"""The most that the proxy takes. docs/guides/proxy.md states the same figures."""

CLIENT_MESSAGE_BYTES = 32 * 2**20
SERVER_MESSAGE_BYTES = 128 * 2**20
OPEN_REQUESTS = 1000  # in one session
OPEN_TASKS = 1000  # in one session
CANCELLED_IDS = 10_000  # that one session remembers
TOOL_PAGES = 1000
SESSIONS = 32  # by default
IDLE_SECONDS = 1800  # by default
