# Build from the repository's root: docker build -f docker/Dockerfile -t streamrank .

FROM python:3.11-slim AS base
# Numba keys its cache on the processor. A generic one lets the image run where it was not built.
ENV PATH=/opt/streamrank/bin:$PATH \
    NUMBA_CPU_NAME=generic

FROM base AS build
COPY . /src
RUN python -m venv /opt/streamrank && pip install --no-cache-dir /src
# Enough votes to make Numba compile the kernels.
RUN streamrank simulate --rate 0 --events 50000 > /tmp/votes.jsonl \
    && NUMBA_CACHE_DIR=/opt/streamrank/kernels streamrank replay /tmp/votes.jsonl --per-category

FROM base
COPY --from=build /opt/streamrank /opt/streamrank
COPY docker/entrypoint.sh /opt/streamrank/entrypoint.sh
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home streamrank \
    && install -d -o 10001 -g 10001 /var/lib/streamrank
ENV NUMBA_CACHE_DIR=/tmp/kernels
USER 10001:10001
WORKDIR /var/lib/streamrank
EXPOSE 8080
ENTRYPOINT ["sh", "/opt/streamrank/entrypoint.sh"]
CMD ["--help"]
