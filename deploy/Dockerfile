# From the repository's root: docker build -f deploy/Dockerfile -t streamnb .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY pyproject.toml setup.py MANIFEST.in README.md ./
COPY streamnb streamnb
COPY connectors connectors
ARG EXTRAS=fast,schemas
RUN python -m venv /opt/streamnb && /opt/streamnb/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM ${BASE}
COPY --from=build /opt/streamnb /opt/streamnb
# A new named volume takes this folder's owner.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data streamnb \
    && install -d -o 10001 -g 10001 /data
ENV PATH=/opt/streamnb/bin:$PATH
USER 10001:10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["streamnb"]
CMD ["--help"]
