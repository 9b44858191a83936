# One image for Dataflow's workers and for the Flex Template's launcher. From the checkout:
#
#   docker build --file deploy/Dockerfile --tag IMAGE .
#
# Workers must have the Python minor version and the Beam version of the machine that launches the job.
ARG PYTHON_MINOR=11
ARG BEAM_VERSION=2.79.0

FROM apache/beam_python3.${PYTHON_MINOR}_sdk:${BEAM_VERSION} AS beam
FROM gcr.io/dataflow-templates-base/python3${PYTHON_MINOR}-template-launcher-base:latest AS launcher

FROM python:3.${PYTHON_MINOR}-slim
ARG BEAM_VERSION
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

WORKDIR /src
COPY pyproject.toml setup.py README.md LICENSE ./
COPY core core
COPY components components
COPY pipelines pipelines
RUN pip install --no-cache-dir . "apache-beam[gcp]==${BEAM_VERSION}" && pip check

WORKDIR /template
COPY deploy/flex_main.py .
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/flex_main.py
ENTRYPOINT ["/opt/apache/beam/boot"]
