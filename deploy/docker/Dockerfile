# From the repository's root: docker build -f deploy/docker/Dockerfile -t ctm-stream .
FROM python:3.11-bookworm AS build
WORKDIR /source
COPY . .
RUN sh deploy/docker/build.sh /opt/ctm

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home ctm && install -d -o ctm -g ctm /data
COPY --from=build /opt/ctm /opt/ctm
ENV PATH=/opt/ctm/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/tmp/numba \
    CTM_HOST=0.0.0.0 \
    CTM_DATA=/data
USER 10001:10001
EXPOSE 8000 9100
ENTRYPOINT ["/opt/ctm/bin/entrypoint"]
CMD ["serve"]
