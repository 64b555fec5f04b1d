# From the top of the checkout: docker build -f relay/deploy/Dockerfile -t outbox-relay:0.3.0 .
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/relay --features full --root /built

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libcurl4 libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /built/bin/outbox-relay /usr/local/bin/
USER 65534
ENTRYPOINT ["outbox-relay"]
