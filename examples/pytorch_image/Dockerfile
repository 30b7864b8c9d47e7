# An image of train.py with only the CUDA that it calls. In this folder:
#
#   pip wheel --no-deps ../..
#   docker build --tag train .
#
# train.trace is from `gpu-sandbox run --trace`, on an H200.
ARG BASE=python:3.12-slim

FROM $BASE AS build
COPY *.whl requirements.txt /build/
RUN python3 -m venv /tools && /tools/bin/pip install --no-cache-dir /build/*.whl
RUN python3 -m venv /venv && /venv/bin/pip install --no-cache-dir -r /build/requirements.txt
COPY train.trace /build/
ENV PATH=/tools/bin:$PATH GPU_SANDBOX_STORE=off
RUN gpu-sandbox assemble --program /venv --out /build/full \
 && gpu-sandbox trim /build/full --trace /build/train.trace --link --out /build/small \
 && gpu-sandbox pack /build/small --program /venv --split role --compression none --out /build/layers \
 && mkdir /program \
 && tar -xf /build/layers/program.tar -C /program

FROM $BASE
COPY --from=build /build/small /opt/gpu-sandbox
COPY --from=build /program/venv /venv
COPY train.py /app/
ENTRYPOINT ["/opt/gpu-sandbox/bin/gpu-sandbox-run", "--"]
CMD ["/venv/bin/python", "/app/train.py"]
