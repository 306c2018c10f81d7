FROM python:3.14-slim

COPY . /source
RUN pip install --no-cache-dir /source \
    && useradd --create-home dealer \
    && install -d -o dealer -m 700 /data

USER dealer
WORKDIR /home/dealer
ENV LEAFSIM_HOME=/data NUMBA_CACHE_DIR=/home/dealer/.cache/numba
VOLUME /data
EXPOSE 8501

# Refuses to start until it is given sign-in settings or --demo: see docs/hosting.md.
ENTRYPOINT ["leafsim", "--address", "0.0.0.0", "--port", "8501"]
