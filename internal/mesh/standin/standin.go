// Package standin keeps the Services that stand in for subsets, where a routing API has none.
package standin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=create;update;delete

const (
	// Label holds the context's name, on its stand-ins and so on their EndpointSlices.
	Label = "usc.io/stand-in-for"

	// Nobody selects no pod, so a mesh answers 503 for it. Everybody selects all of the Service's.
	Nobody, Everybody = "usc-nobody", "usc-all"

	// maxSubsets bounds the cluster IPs that one context takes.
	maxSubsets = 256
)

// AddIndexes registers the indexes that Read needs.
func AddIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		lookup.Index[client.Object](ctx, indexer, &corev1.Service{}, Label, Context),
		lookup.Index[client.Object](ctx, indexer, &discoveryv1.EndpointSlice{}, Label, Context),
	)
}

// Context returns the context that a Service or an EndpointSlice stands in for, or "".
func Context(object client.Object) string { return object.GetLabels()[Label] }

// Set is a context's stand-ins for one provider.
type Set struct {
	owner  mesh.Owner
	suffix string
	// existing and declared are by Service name.
	existing map[string]*corev1.Service
	declared map[string]plan.Subset
}

// New returns an empty set. Each provider has its own, so that one can be deleted while the other is in use.
func New(owner mesh.Owner, provider v1alpha1.Provider) *Set {
	sum := sha256.Sum256([]byte(string(provider) + "/" + owner.Name))
	readable := strings.ReplaceAll(owner.Name[:min(len(owner.Name), 15)], ".", "-")
	return &Set{owner: owner, suffix: fmt.Sprintf("-%s-%x", readable, sum[:4]), existing: map[string]*corev1.Service{}, declared: map[string]plan.Subset{}}
}

// Name returns the name of a subset's Service. All end alike, so that one wildcard host covers them.
func (s *Set) Name(subset string) string {
	if excess := len(subset) + len(s.suffix) - validation.DNS1035LabelMaxLength; excess > 0 {
		hash := strings.LastIndex(subset, "-")
		subset = subset[:hash-excess] + subset[hash:]
	}
	return subset + s.suffix
}

// Read fills the set from the cache, and adds it to written.
func (s *Set) Read(ctx context.Context, reader client.Reader, written *mesh.Objects) error {
	var services corev1.ServiceList
	var endpoints discoveryv1.EndpointSliceList
	options := []client.ListOption{client.InNamespace(s.owner.Namespace), client.MatchingFields{Label: s.owner.Name}, client.UnsafeDisableDeepCopy}
	if err := errors.Join(reader.List(ctx, &services, options...), reader.List(ctx, &endpoints, options...)); err != nil {
		return fmt.Errorf("listing stand-in Services: %w", err)
	}
	ready := map[string]bool{}
	for i := range endpoints.Items {
		name := endpoints.Items[i].Labels[discoveryv1.LabelServiceName]
		ready[name] = ready[name] || HasReady(&endpoints.Items[i])
	}

	written.Suffix = s.suffix
	for i := range services.Items {
		service := &services.Items[i]
		if !strings.HasSuffix(service.Name, s.suffix) || !s.owner.Owns(service) {
			continue
		}
		s.existing[service.Name], written.Subsets = service, append(written.Subsets, service)
		var subset plan.Subset
		// One whose annotation someone has broken is declared afresh.
		if json.Unmarshal([]byte(service.Annotations[mesh.AnnotationDeclared]), &subset) != nil {
			continue
		}
		if s.declared[service.Name] = subset; subset.Name == Nobody || subset.Name == Everybody {
			continue
		}
		written.Declared = append(written.Declared, subset)
		if hasReady, listed := ready[service.Name]; !listed {
			written.Unlisted = append(written.Unlisted, subset)
		} else if !hasReady {
			written.Empty = append(written.Empty, subset)
		}
	}
	return nil
}

// HasReady reports whether a slice has a ready endpoint.
func HasReady(slice *discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
}

// Since returns when a subset's Service was created, or now if it wasn't.
func (s *Set) Since(subset string, now time.Time) time.Time {
	if declared, ok := s.declared[s.Name(subset)]; ok {
		return declared.Since
	}
	return now
}

// Fits refuses a plan with too many subsets.
func Fits(next *plan.Plan) *plan.Limit {
	return plan.AtMost(maxSubsets, len(next.Subsets), "Services to stand in for subsets")
}
