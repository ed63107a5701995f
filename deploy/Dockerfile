# From the repository's root: docker build -f deploy/Dockerfile -t REGISTRY/contextloop:0.2.0 .
FROM python:3.11-slim AS build
ARG EXTRAS=worker,gateway,bridge
WORKDIR /src
COPY pyproject.toml README.md constraints.txt ./
COPY schemas schemas
COPY pipelines pipelines
RUN python3 -m venv /opt/contextloop
RUN /opt/contextloop/bin/pip wheel --quiet --no-cache-dir --no-deps --wheel-dir dist .
RUN /opt/contextloop/bin/pip install --quiet --no-cache-dir --constraint constraints.txt "$(ls dist/*.whl)[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/contextloop /opt/contextloop
# A volume that Compose mounts here takes this owner.
RUN install -d -o 10001 -g 10001 /var/lib/contextloop
ENV PATH=/opt/contextloop/bin:$PATH HOME=/tmp
USER 10001:10001
ENTRYPOINT ["contextloop"]
