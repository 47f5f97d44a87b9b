FROM python:3.11-slim AS build
# Use --build-arg EXTRAS=postgres for a much smaller image that reads no VTK files.
ARG EXTRAS=postgres,vtk
WORKDIR /source
COPY . .
RUN python -m venv /opt/hhodmd && /opt/hhodmd/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home hhodmd && install -d -o hhodmd -g hhodmd -m 700 /data
COPY --from=build /opt/hhodmd /opt/hhodmd
ENV PATH=/opt/hhodmd/bin:$PATH HHODMD_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8765
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8765/readyz', trust_env=False).raise_for_status()"]
CMD ["hhodmd", "serve", "--host", "0.0.0.0", "--port", "8765"]
