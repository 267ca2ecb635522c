from callvet.console.visit import Page

PAGES: list[Page] = []
