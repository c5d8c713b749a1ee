# From the repository's root: docker build --file deploy/Dockerfile --tag cleanstretch .
FROM python:3.11.13-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/cleanstretch \
 && /opt/cleanstretch/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[cluster,postgres]"

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --home-dir /var/lib/cleanstretch --create-home cleanstretch
COPY --from=build /opt/cleanstretch /opt/cleanstretch
ENV PATH=/opt/cleanstretch/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    CLEANSTRETCH_HOST=0.0.0.0 \
    CLEANSTRETCH_WEB_PORT=4319 \
    CLEANSTRETCH_DATA=/var/lib/cleanstretch/data \
    CLEANSTRETCH_POLICY=/etc/cleanstretch/policy.yaml
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /var/lib/cleanstretch
EXPOSE 4317 4318 4319
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:4319/readyz')"]
ENTRYPOINT ["cleanstretch"]
CMD ["serve"]
