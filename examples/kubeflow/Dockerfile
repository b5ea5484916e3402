# Built from the repository's root: docker build -f examples/kubeflow/Dockerfile -t onnx-conformance-mnist .
FROM python:3.11-slim
COPY . /source
RUN pip install --no-cache-dir /source -r /source/examples/kubeflow/requirements.txt
