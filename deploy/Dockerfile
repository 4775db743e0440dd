# From the repository's root: docker build -f deploy/Dockerfile -t sayso .
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir "uv>=0.13,<0.14"
ENV UV_PROJECT_ENVIRONMENT=/opt/sayso UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /src
# The dependencies first, so that a change of code keeps their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra usd --extra slack --extra mcp --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra usd --extra slack --extra mcp --no-editable

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --no-create-home sayso && install -d -o sayso -g sayso -m 700 /data
COPY --from=build /opt/sayso /opt/sayso
ENV PATH=/opt/sayso/bin:$PATH SAYSO_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /srv
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["sayso"]
CMD ["serve", "--host", "0.0.0.0"]
