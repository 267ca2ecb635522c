from starlette.responses import Response

from callvet.console.visit import Page, Visit


def home(visit: Visit) -> Response:
    return visit.page("home.html")


PAGES = [Page("GET", "/", "viewer", home)]
