# The image of kubernetes-schedule.yaml. From the repository's root:  docker build -f jobs/Dockerfile .
# The kernels are cached by kind of CPU. A node of another kind than the builder compiles its own.
FROM rayproject/ray:2.61.0-py311
COPY --chown=ray pyproject.toml README.md /home/ray/source/
COPY --chown=ray rayising /home/ray/source/rayising
RUN pip install --no-cache-dir /home/ray/source && rayising warm
