ARG BUILDER_IMAGE=golang:1.26
ARG BASE_IMAGE=scratch

FROM --platform=$BUILDPLATFORM ${BUILDER_IMAGE} AS build
ARG TARGETOS TARGETARCH VERSION
# Without the workspace, the test module and its upstream programs stay out of the build.
ENV CGO_ENABLED=0 GOWORK=off GOOS=$TARGETOS GOARCH=$TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    flags="-s -w -X github.com/usc-scheduler/usc/internal/version.stamp=${VERSION:+v$VERSION}" && \
    go build -ldflags="$flags" -o /out/ ./cmd/... && \
    go -C cmd/usc-scheduler build -ldflags="$flags" -o /out/ .

FROM ${BASE_IMAGE}
ARG VERSION
LABEL org.opencontainers.image.title=usc org.opencontainers.image.version=$VERSION org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/usc-controller"]
