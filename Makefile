# Needs only Go and make (3.81 or later). `make help` lists the targets.
SHELL := /bin/bash
export CGO_ENABLED := 0

# Where upstream programs are kept. Several checkouts can share one directory; bin/ links to it.
TOOLS ?= bin
# Tests that run at once on the shared sandbox. They mostly wait, so this can exceed the cores.
PARALLEL ?= 8

MODULES := . cmd/usc-scheduler test
PROGRAMS := $(patsubst %/main.go,./%,$(wildcard cmd/*/main.go test/cmd/*/main.go))
GENERATED := api internal/edge/wire config/crd config/rbac charts/usc/generated
GO_TEST := go test -vet=off # lint runs vet
E2E = $(GO_TEST) -count=1 -timeout=25m -parallel=$(PARALLEL) -run='$(value RUN)' $(if $(RUN)$(V),-v) -p=1 ./test/e2e/...

.NOTPARALLEL: # Go already uses every core, and checks must not race with generate.
.PHONY: test-external test-race help build generate check-generated tidy lint unit fuzz e2e test sandbox sandbox-down demo bench

help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' Makefile

include hack/tools.mk hack/dist.mk

build: ## Build USC's programs and the sandbox into bin/
	@hack/go-build "USC" -ldflags '-s -w' -o bin/ $(PROGRAMS)
	@ln -sf kubectl-usc bin/kubectl_complete-usc

generate: $(CONTROLLER_GEN) ## Regenerate deep copies, protobuf code, CRDs, RBAC, the chart's copies of them, and Grafana dashboards
	go run ./test/protogen internal/edge/wire/feed.proto
	rm -rf config/crd charts/usc/generated/crd
	$(TOOLS)/controller-gen object crd paths=./api/... output:crd:dir=config/crd
	$(TOOLS)/controller-gen rbac:roleName=usc-controller output:rbac:dir=config/rbac \
		$(patsubst %,paths=./%/...,$(wildcard controllers cmd/usc-controller internal))
	mkdir -p charts/usc/generated/crd charts/usc/generated/rbac
	cp config/crd/*.yaml charts/usc/generated/crd/
	cp config/rbac/role.yaml charts/usc/generated/rbac/
	cp charts/usc/values.yaml charts/usc/generated/
	go run ./test/grafana charts/usc/generated/grafana

check-generated: $(CONTROLLER_GEN) ## Fail if `make generate` changes anything
	@sums() { find $(GENERATED) -type f -exec cksum {} + | sort -k3; }; \
	before=$$(sums) && $(MAKE) -s generate && diff <(echo "$$before") <(sums) || \
		{ echo "Generated files were out of step. Run 'make generate' and commit the result."; exit 1; }

tidy: ## Tidy every module, at the same library versions
	hack/tidy $(MODULES)

lint: $(GOLANGCI_LINT) ## Run golangci-lint; PKG=./internal/... narrows it
	$(TOOLS)/golangci-lint run $(or $(PKG),$(patsubst %,./%/...,$(MODULES)))

unit: ## Run the tests that need no sandbox
	$(GO_TEST) $$(go list work | grep -v /test/e2e)

fuzz: ## Fuzz each parser for FUZZTIME (10s); RUN=regex narrows them
	@grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9]+' . | sed 's,/[^/]*:func,,' | grep -E ' .*($(or $(value RUN),Fuzz))' | sort | { \
		while read -r package target; do \
			echo "$$target"; \
			$(GO_TEST) -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(or $(FUZZTIME),10s) -fuzzminimizetime=100x $$package || failed=1; \
		done; exit $${failed:-0}; }

e2e: tools build ## Run the end-to-end tests; RUN=regex narrows them, GATEWAY=all repeats more on Gateway API, KUBERNETES_BIN=DIR swaps the control plane
	$(E2E)

test-race: tools build ## Run USC's unit tests, and the end-to-end tests on its programs, under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(GO_TEST) -race ./...
	@CGO_ENABLED=1 hack/go-build "USC with the race detector" -race -o bin/ $(filter ./cmd/%,$(PROGRAMS))
	$(E2E)

# These are the tests with the tag `external`, whose names start with TestExternal.
test-external: tools jaeger build ## Run the tests that need Jaeger, or prometheus, promtool or chromium on PATH; RUN=regex narrows them, GATEWAY=all repeats more on Gateway API
	$(GO_TEST) -count=1 -timeout=15m -parallel=$(PARALLEL) -tags=external -run='^TestExternal.*($(value RUN))' $(if $(RUN)$(V),-v) -p=1 \
		$$(grep -rl --include='*_test.go' '^//go:build external' . | xargs -n1 dirname | sort -u)

# Building comes first because lint reuses the compiled packages.
test: tools build check-generated lint unit e2e ## Run every check

sandbox: tools build ## Start a sandbox in the background, with USC installed
	@bin/sandbox up

sandbox-down: ## Stop it
	@if [ -x bin/sandbox ]; then bin/sandbox down; fi

demo: tools build ## Play the demo on a sandbox; ONCE=1 exits at its end
	@bin/sandbox demo $(if $(ONCE),--once)

bench: tools build $(if $(filter release,$(B)),argo) ## Run the benchmark B=NAME
	@hack/go-build "the benchmarks" -ldflags '-s -w' -o bin/bench ./test/bench
	@bin/bench $(B)
