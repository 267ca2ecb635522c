# `callvet serve` in a container. docs/guides/service.md says how to run it.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY engine engine
COPY plugins plugins
# uvicorn is quicker with httptools and uvloop, and uses them if they are there.
RUN python -m venv /opt/callvet \
    && /opt/callvet/bin/pip install --no-cache-dir '.[serve,redis,sql,phone]' httptools uvloop

FROM python:3.13-slim
COPY --from=build /opt/callvet /opt/callvet
ENV PATH=/opt/callvet/bin:$PATH
RUN useradd --uid 10001 callvet && install -d -o callvet -m 700 /state
USER 10001
VOLUME /state
EXPOSE 8750
HEALTHCHECK CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8750); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
# Options after the image's name are added to these. A second --state replaces the first.
ENTRYPOINT ["callvet", "serve", "/rules", "--host", "0.0.0.0", "--port", "8750", "--state", "/state/callvet.sqlite3"]
