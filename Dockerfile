ARG BUILD_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# Linked statically, so that the image needs nothing else. Naming the target keeps the flag away
# from build scripts and macros, which can't be static.
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS="-C target-feature=+crt-static" cargo build --locked --release --target "$target" \
 && cp "target/$target/release/fluid-admission" /fluid-admission

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title=fluid-admission \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /fluid-admission /fluid-admission
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/fluid-admission"]
CMD ["serve", "--help"]
