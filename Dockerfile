ARG BUILD_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=scratch

# A release replaces this stage with a program that is already built. See hack/release.mk.
FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN sh hack/build.sh /fluid-admission

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title=fluid-admission \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /fluid-admission /fluid-admission
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/fluid-admission"]
CMD ["serve", "--help"]
