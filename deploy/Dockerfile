# From the repository's root: docker build --file deploy/Dockerfile --tag cleanstretch .

# Debian's SQLite has the WAL-reset bug, which 3.51.3 fixed. The digest is the one in the release notes.
FROM python:3.11.17-trixie AS sqlite
ADD https://www.sqlite.org/2026/sqlite-amalgamation-3530100.zip /sqlite.zip
RUN python -m zipfile --extract /sqlite.zip / && cd /sqlite-amalgamation-3530100 \
 && openssl dgst -sha3-256 sqlite3.c | grep -q 414432ae5719f6cdc485f3927e12c7ad107e2b8c6b434e5df2eadb5312bfabb5 \
 && gcc -O2 -fPIC -shared -Wl,-soname,libsqlite3.so.0 sqlite3.c -lm -o /libsqlite3.so.0

FROM python:3.11.17-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/cleanstretch \
 && /opt/cleanstretch/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[cluster,postgres]"

FROM python:3.11.17-slim-trixie
RUN useradd --uid 10001 --home-dir /var/lib/cleanstretch --create-home cleanstretch
COPY --from=build /opt/cleanstretch /opt/cleanstretch
COPY --from=sqlite /libsqlite3.so.0 /opt/sqlite/
ENV PATH=/opt/cleanstretch/bin:$PATH \
    LD_LIBRARY_PATH=/opt/sqlite \
    PYTHONUNBUFFERED=1 \
    CLEANSTRETCH_HOST=0.0.0.0 \
    CLEANSTRETCH_WEB_PORT=4319 \
    CLEANSTRETCH_DATA=/var/lib/cleanstretch/data \
    CLEANSTRETCH_POLICY=/etc/cleanstretch/policy.yaml
RUN python -c "import sqlite3; assert sqlite3.sqlite_version_info >= (3, 51, 3), sqlite3.sqlite_version"
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /var/lib/cleanstretch
EXPOSE 4317 4318 4319
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:4319/healthz')"]
ENTRYPOINT ["cleanstretch"]
CMD ["serve"]
