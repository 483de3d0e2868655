# What a release holds, and the test that installs it.

VERSION ?= $(shell awk '$$1 == "appVersion:" {print $$2}' charts/usc/Chart.yaml)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: dist test-node

dist: $(HELM) ## Build a release into dist/ (Linux, buildah); VERSION and PLATFORMS say which
	@HELM=$(OUT)/helm hack/dist $(VERSION) $(PLATFORMS)

test-node: tools node-tools ## Install the image and the packaged chart on a real kubelet (Linux, root)
	@hack/go-build "the test's programs" -ldflags '-s -w' -o bin/ ./cmd/kubectl-usc ./test/node/pause
	$(GO_TEST) -c -tags=node -o bin/node.test ./test/node
	@mkdir -p .sandbox && hack/image --download
	cd test/node && ../../hack/isolate "$$(go env GOCACHE)" $(CURDIR)/.sandbox -- ../../bin/node.test -test.v -test.timeout=30m
