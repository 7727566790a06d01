# From the repository's root: docker build -f deploy/Dockerfile -t dozhim .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/dozhim
COPY . /src
# As constraints, the pins apply without bringing in the tools for development.
RUN /opt/dozhim/bin/pip install --no-cache-dir --constraint /src/requirements.txt /src

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home --home-dir /var/lib/dozhim --shell /usr/sbin/nologin dozhim
COPY --from=build /opt/dozhim /opt/dozhim
ENV PATH=/opt/dozhim/bin:$PATH BILLING_HOME=/var/lib/dozhim PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/dozhim
EXPOSE 8000
CMD ["gunicorn", "billing_project.wsgi", "--bind=0.0.0.0:8000", "--workers=2", "--threads=8", "--no-control-socket", "--log-level=warning"]
