# From the repository's root: docker build -f deploy/Dockerfile -t crashtail:0.1.0 .
# The binary links against glibc, so both bases must come from the same Debian release.
ARG BUILD_IMAGE=rust:1.100-slim-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin crashtail

FROM ${RUNTIME_IMAGE}
COPY --from=build /src/target/release/crashtail /usr/local/bin/crashtail
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
EXPOSE 9723
ENTRYPOINT ["/usr/local/bin/crashtail"]
CMD ["agent"]
