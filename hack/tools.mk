# Upstream programs, built from the `tool` directives of test/ and the modules in tools/.
# Each has a stamp named after its version, so that only a new version rebuilds it.

# $(call version,MODULE DIRECTORY,DEPENDENCY)
version = $(shell awk '$$1 == "$(2)" && $$2 ~ /^v/ {print $$2; exit}' $(1)/go.mod)

KUBERNETES_VERSION := $(call version,test,k8s.io/kubernetes)
HELM_VERSION := $(call version,test,helm.sh/helm/v4)
ISTIO_VERSION := $(call version,tools/istio,istio.io/istio)

STAMPS := $(TOOLS)/.versions
KUBERNETES := $(STAMPS)/kubernetes@$(KUBERNETES_VERSION)
ETCD := $(STAMPS)/etcd@$(call version,test,go.etcd.io/etcd/server/v3)
HELM := $(STAMPS)/helm@$(HELM_VERSION)
CONTROLLER_GEN := $(STAMPS)/controller-gen@$(call version,test,sigs.k8s.io/controller-tools)
ISTIOD := $(STAMPS)/istiod@$(ISTIO_VERSION)
TOPOLOGY_API := github.com/k8stopologyawareschedwg/noderesourcetopology-api
TOPOLOGY_CRD := $(STAMPS)/topology-crd@$(call version,test,$(TOPOLOGY_API))
GATEWAY_API := sigs.k8s.io/gateway-api
GATEWAY_CRDS := $(STAMPS)/gateway-crds@$(call version,.,$(GATEWAY_API))
SMI_API := github.com/servicemeshinterface/smi-sdk-go
SMI_CRD := $(STAMPS)/smi-crd@$(call version,tools/argo,$(SMI_API))
GOLANGCI_LINT := $(STAMPS)/golangci-lint@$(call version,tools/lint,github.com/golangci/golangci-lint/v2)
ARGO := $(STAMPS)/argo-rollouts@$(call version,tools/argo,github.com/argoproj/argo-rollouts)
JAEGER := $(STAMPS)/jaeger@$(call version,tools/jaeger,github.com/jaegertracing/jaeger)

OUT := $(abspath $(TOOLS))
GO_BUILD := $(CURDIR)/hack/go-build
stamp = mkdir -p $(STAMPS) && rm -f $(firstword $(subst @, ,$@))@* && touch $@

KUBERNETES_PROGRAMS := kube-apiserver kube-controller-manager kube-scheduler kubectl
KUBERNETES_LDFLAGS := $(foreach package,k8s.io/component-base/version k8s.io/client-go/pkg/version, \
	-X $(package).gitVersion=$(KUBERNETES_VERSION) -X $(package).gitMajor=1 \
	-X $(package).gitMinor=$(word 2,$(subst ., ,$(KUBERNETES_VERSION))))

.PHONY: tools
tools: $(KUBERNETES) $(ETCD) $(HELM) $(ISTIOD) $(TOPOLOGY_CRD) $(GATEWAY_CRDS) $(SMI_CRD) ## Build the upstream programs that the sandbox runs
ifneq ($(OUT),$(abspath bin))
	@mkdir -p bin && ln -sf $(addprefix $(OUT)/,$(KUBERNETES_PROGRAMS) etcd helm istiod istio-crds.yaml topology-crd.yaml gateway-crds.yaml smi-crd.yaml) bin/
endif

$(KUBERNETES):
	@$(GO_BUILD) "Kubernetes $(KUBERNETES_VERSION)" -ldflags '-s -w $(KUBERNETES_LDFLAGS)' -o $(OUT)/ \
		$(addprefix k8s.io/kubernetes/cmd/,$(KUBERNETES_PROGRAMS))
	@$(stamp)

$(ETCD):
	@$(GO_BUILD) etcd -ldflags '-s -w' -o $(OUT)/etcd go.etcd.io/etcd/server/v3
	@$(stamp)

$(HELM):
	@$(GO_BUILD) Helm -ldflags '-s -w -X helm.sh/helm/v4/internal/version.version=$(HELM_VERSION)' \
		-o $(OUT)/helm helm.sh/helm/v4/cmd/helm
	@$(stamp)

$(CONTROLLER_GEN):
	@$(GO_BUILD) controller-gen -ldflags '-s -w' -o $(OUT)/controller-gen sigs.k8s.io/controller-tools/cmd/controller-gen
	@$(stamp)

$(ISTIOD):
	@export GOWORK=off && cd tools/istio && go mod download istio.io/istio && \
		source=$$(go list -m -f '{{.Dir}}' istio.io/istio) && \
		$(GO_BUILD) istiod -ldflags "-s -w -X istio.io/istio/pkg/version.buildVersion=$$(cat "$$source/VERSION").0" \
			-o $(OUT)/istiod istio.io/istio/pilot/cmd/pilot-discovery && \
		cat "$$source/manifests/charts/base/files/crd-all.gen.yaml" > $(OUT)/istio-crds.yaml
	@$(stamp)

$(TOPOLOGY_CRD):
	@mkdir -p $(OUT) && go mod download $(TOPOLOGY_API) && \
		cat "$$(go list -m -f '{{.Dir}}' $(TOPOLOGY_API))/manifests/crd.yaml" > $(OUT)/topology-crd.yaml
	@$(stamp)

$(GATEWAY_CRDS):
	@mkdir -p $(OUT) && go mod download $(GATEWAY_API) && \
		awk 'FNR == 1 {print "---"} 1' "$$(go list -m -f '{{.Dir}}' $(GATEWAY_API))"/config/crd/standard/*_{gatewayclasses,gateways,httproutes,grpcroutes}.yaml \
		> $(OUT)/gateway-crds.yaml
	@$(stamp)

# Argo Rollouts pins SMI's module.
$(SMI_CRD):
	@mkdir -p $(OUT) && export GOWORK=off && cd tools/argo && go mod download $(SMI_API) && \
		cat "$$(go list -m -f '{{.Dir}}' $(SMI_API))/crds/split.yaml" > $(OUT)/smi-crd.yaml
	@$(stamp)

$(GOLANGCI_LINT):
	@cd tools/lint && GOWORK=off $(GO_BUILD) golangci-lint -ldflags '-s -w' -o $(OUT)/golangci-lint \
		github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@$(stamp)

# Only the release benchmark needs its peer.
$(ARGO):
	@export GOWORK=off && cd tools/argo && \
		$(GO_BUILD) "Argo Rollouts" -ldflags '-s -w' -o $(OUT)/rollouts-controller github.com/argoproj/argo-rollouts/cmd/rollouts-controller && \
		source=$$(go list -m -f '{{.Dir}}' github.com/argoproj/argo-rollouts) && \
		awk 'FNR == 1 {print "---"} 1' "$$source"/manifests/crds/*-crd.yaml > $(OUT)/argo-crds.yaml
	@$(stamp)

.PHONY: argo
argo: $(ARGO)
ifneq ($(OUT),$(abspath bin))
	@mkdir -p bin && ln -sf $(OUT)/rollouts-controller $(OUT)/argo-crds.yaml bin/
endif

# Only the test of the OTLP export needs it. Debian has no Jaeger, and conda-forge's is too old for OTLP.
$(JAEGER):
	@cd tools/jaeger && GOWORK=off $(GO_BUILD) Jaeger -ldflags '-s -w' -o $(OUT)/jaeger github.com/jaegertracing/jaeger/cmd/all-in-one
	@$(stamp)

.PHONY: jaeger
jaeger: $(JAEGER)
ifneq ($(OUT),$(abspath bin))
	@mkdir -p bin && ln -sf $(OUT)/jaeger bin/
endif

# Only `make test-node` runs a real node.
KUBELET := $(STAMPS)/kubelet@$(KUBERNETES_VERSION)
CONTAINERD := $(STAMPS)/containerd@$(call version,tools/containerd,github.com/containerd/containerd/v2)

$(KUBELET):
	@$(GO_BUILD) "kubelet and kube-proxy" -ldflags '-s -w $(KUBERNETES_LDFLAGS)' -o $(OUT)/ \
		k8s.io/kubernetes/cmd/kubelet k8s.io/kubernetes/cmd/kube-proxy
	@$(stamp)

$(CONTAINERD):
	@cd tools/containerd && GOWORK=off $(GO_BUILD) containerd -ldflags '-s -w' -o $(OUT)/ tool
	@$(stamp)

.PHONY: node-tools
node-tools: $(KUBELET) $(CONTAINERD)
ifneq ($(OUT),$(abspath bin))
	@mkdir -p bin && ln -sf $(addprefix $(OUT)/,kubelet kube-proxy containerd containerd-shim-runc-v2 ctr) bin/
endif
