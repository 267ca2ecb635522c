"""The service's error answers: their HTTP statuses, codes and sentences."""

from callvet.wording import Phrase

CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "already_decided",
    413: "too_large",
    500: "internal_error",
    503: "store_unavailable",
}


class RequestError(Exception):
    """`key` names a sentence of wording/*/service.toml, less its prefix."""

    def __init__(self, status: int, key: str, /, **parameters: object) -> None:
        super().__init__(key)
        self.status = status
        self.phrase = Phrase(f"service_{key}", **parameters)
