FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/lockgate
WORKDIR /src
COPY requirements.txt ./
RUN /opt/lockgate/bin/pip install --no-cache-dir --no-deps --requirement requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY pipeline pipeline
COPY datasets datasets
COPY expectations expectations
RUN /opt/lockgate/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home lockgate && install -d -o lockgate -g lockgate /workspace
COPY --from=build /opt/lockgate /opt/lockgate
ENV PATH=/opt/lockgate/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /workspace
# A volume takes its owner from the folder that it is mounted on.
RUN mkdir logs prod staging
COPY lockgate.yml ./
COPY datasets datasets
COPY expectations expectations
ENTRYPOINT ["lockgate"]
CMD ["run"]
