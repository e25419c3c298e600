FROM node:26-bookworm-slim AS node

FROM python:3.14-slim-bookworm AS build
# npm fetches MapLibre, and Node.js links to libatomic.
RUN apt-get update && apt-get install --yes --no-install-recommends libatomic1 && rm -rf /var/lib/apt/lists/*
COPY --from=node /usr/local /opt/node
ENV PATH=$PATH:/opt/node/bin
WORKDIR /source
COPY . .
RUN pip install --no-cache-dir --constraint requirements.lock uv \
    && uv venv /opt/spadework \
    && uv pip install --python /opt/spadework --no-cache --compile-bytecode \
        --constraints requirements.lock --build-constraints requirements.lock ".[s3]"

FROM python:3.14-slim-bookworm
# rasterio's GDAL links to the system's expat.
RUN apt-get update && apt-get install --yes --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 spadework \
    && install --directory --owner spadework /data /data/files /data/locale /backups /home/spadework/.cache
COPY --from=build /opt/spadework /opt/spadework
ENV PATH=/opt/spadework/bin:$PATH SPADEWORK_HOME=/data NUMBA_CACHE_DIR=/home/spadework/.cache/numba
USER spadework
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["spadework"]
CMD ["serve", "web", "--host", "0.0.0.0"]
