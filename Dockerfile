# docker build -t parasol .                                 for the CPU
# docker build -t parasol:cuda --build-arg DEVICE=cuda .    for NVIDIA's GPUs
# docs/installing.md says which have been built, and with what.
ARG DEVICE=cpu

FROM debian:12-slim AS base
ENV PARASOL_VENV=/opt/parasol/venv

FROM base AS tools-cpu

# The toolkit's version is that of PyTorch's default wheel, which brings what is needed at run time.
FROM base AS tools-cuda
COPY --from=nvidia/cuda:13.0.0-devel-ubuntu24.04 /usr/local/cuda-13.0 /usr/local/cuda
# Without a working nvcc the build must fail, and not leave CUDA out.
ENV PATH=/usr/local/cuda/bin:$PATH PARASOL_CUDA=ON

FROM tools-${DEVICE} AS build
# The index of PyTorch's CPU build saves about 3 GB of downloads.
ARG TORCH_INDEX=
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git python3-venv
WORKDIR /src
COPY scripts/requirements.txt scripts/
RUN python3 -m venv "$PARASOL_VENV" && "$PARASOL_VENV/bin/pip" install --no-cache-dir \
    "$(grep '^torch' scripts/requirements.txt)" ${TORCH_INDEX:+--index-url "$TORCH_INDEX"}
COPY . .
RUN scripts/package /packages && rm "$PARASOL_VENV"/lib/python3*/site-packages/parasol.pth

FROM base AS run-cpu

FROM base AS run-cuda
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM run-${DEVICE}
COPY --from=build /opt/parasol/venv /opt/parasol/venv
COPY --from=build /packages/*.deb /tmp/packages/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/packages/*.deb \
    ca-certificates dataset-fashion-mnist && rm -r /tmp/packages /var/lib/apt/lists/*
RUN parasol setup && parasol doctor
WORKDIR /runs
CMD ["parasol", "--help"]
