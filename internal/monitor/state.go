// Package monitor turns the state of contexts into Prometheus metrics. It reads the cache at each
// scrape, so a series lasts no longer than its object.
package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mismatch"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/rollout"
)

const (
	// maxConstraints bounds the series of one context. Those that pods fail come first.
	maxConstraints = 16
	// maxText bounds a constraint's text, whose patterns can take kilobytes.
	maxText = 128
	// readTimeout ends a scrape that waits for a cache to fill.
	readTimeout = 5 * time.Second

	trackStable, trackCandidate = "stable", "candidate"
)

var (
	contextCondition = describe("usc_context_condition", "1 for the current status and reason of each of a context's conditions.", "condition", "status", "reason")
	contextPods      = describe("usc_context_pods", "A context's pods that are placed, unplaced or refused.", "state")
	contextMatch     = describe("usc_context_match_ratio", "The part of a context's pods, refused ones included, that meets every required constraint.")
	constraintMatch  = describe("usc_constraint_match_ratio", "The part of a context's pods, refused ones included, that meets one required constraint.", "key", "constraint", "source", "field")
	offendingPods    = describe("usc_constraint_offending_pods", "The pods that fail a constraint with one value.", "key", "source", "field", "value", "workload")
	plannedShare     = describe("usc_traffic_planned_ratio", "The part of a service's calls that its routes mean for a unit and a track.", "unit", "track")
	podInfo          = describe("usc_pod_info", "1 for each placed pod of a routed context, to join with Istio's counters.", "pod", "destination_service_name", "unit", "track")
	releaseInfo      = describe("usc_release_info", "1 for a context's latest release.", "release", "version", "phase", "reason")
)

// State collects the metrics of all contexts, but only on the leader, so that replicas don't double them.
type State struct {
	Cache    client.Reader
	Resolver *lookup.Resolver
	Outcomes *Outcomes
	// Elected is closed once this replica leads.
	Elected <-chan struct{}
}

// Describe implements prometheus.Collector. It names nothing, as a follower collects nothing.
func (s *State) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *State) Collect(out chan<- prometheus.Metric) {
	select {
	case <-s.Elected:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	var contexts v1alpha1.SchedulingContextList
	err := s.Cache.List(ctx, &contexts, client.UnsafeDisableDeepCopy)
	pairs := map[[2]string]*dto.LabelPair{}
	for i := 0; i < len(contexts.Items) && err == nil; i++ {
		err = s.collect(ctx, series{&contexts.Items[i], out, pairs})
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(contextCondition.desc, err)
	}
}

func (s *State) collect(ctx context.Context, c series) error {
	for _, condition := range c.sc.Status.Conditions {
		c.gauge(contextCondition, 1, condition.Type, string(condition.Status), condition.Reason)
	}
	resolved, err := s.Resolver.Resolve(ctx, c.sc)
	if gap := new(resolve.Error); err != nil && !errors.As(err, &gap) {
		return err
	}
	c.placement(resolved)
	if c.sc.Spec.Traffic == nil {
		return nil
	}
	var releases v1alpha1.GrayReleaseList
	err = s.Cache.List(ctx, &releases, client.InNamespace(c.sc.Namespace), client.MatchingFields{lookup.ByContext: c.sc.Name}, client.UnsafeDisableDeepCopy)
	pods, podsErr := lookup.Pods(ctx, s.Cache, c.sc)
	c.traffic(pods, releases.Items)
	c.release(releases.Items)
	s.Outcomes.collect(c.sc, c.out)
	return errors.Join(err, podsErr)
}

// placement is given nil for a context that isn't resolved, whose pods aren't tested.
func (c series) placement(resolved *resolve.Resolved) {
	counts := c.sc.Status.Placement
	if counts == nil {
		return
	}
	c.gauge(contextPods, float64(counts.Pods-counts.Unplaced), "placed")
	c.gauge(contextPods, float64(counts.Unplaced), "unplaced")
	c.gauge(contextPods, float64(counts.Refused), "refused")
	if resolved == nil {
		return
	}
	matching := func(failing int32) float64 {
		total := max(1, counts.Pods+counts.Refused)
		return float64(total-failing) / float64(total)
	}
	c.gauge(contextMatch, matching(counts.Failing))
	for _, tested := range c.constraints(resolved) {
		c.gauge(constraintMatch, matching(tested.Pods), tested.Key, cut(tested.Constraint), tested.Source, tested.Field)
		for _, offending := range tested.Values {
			c.gauge(offendingPods, float64(offending.Pods), tested.Key, tested.Source, tested.Field, *cmp.Or(offending.Value, new("(not set)")), offending.Workload)
		}
	}
}

// constraints returns the context's failures, and then the constraints that are known to have none.
func (c series) constraints(resolved *resolve.Resolved) []v1alpha1.ConstraintFailure {
	failures := c.sc.Status.Placement.Failures
	if len(failures) == mismatch.MaxFailures {
		return failures
	}
	all := slices.Clip(failures)
	for _, rule := range slices.Concat(resolved.Constraints.Pod, resolved.Constraints.Required) {
		met := mismatch.Describe(c.sc.Name, rule)
		if !slices.ContainsFunc(failures, func(f v1alpha1.ConstraintFailure) bool { return f.Source == met.Source && f.Field == met.Field }) {
			all = append(all, met)
		}
	}
	return all[:min(len(all), maxConstraints)]
}

func (c series) traffic(pods []corev1.Pod, releases []v1alpha1.GrayRelease) {
	if c.sc.Status.Traffic == nil {
		return
	}
	for _, share := range c.sc.Status.Traffic.Shares {
		c.gauge(plannedShare, float64(share.Permille)/1000, share.Unit, track(share.Release != ""))
	}
	for i := range pods {
		if pod := &pods[i]; pod.Spec.NodeName != "" && !podstate.Finished(pod) {
			candidate := slices.ContainsFunc(releases, func(r v1alpha1.GrayRelease) bool { return r.Status.Split != nil && rollout.IsCandidate(&r, pod) })
			c.gauge(podInfo, 1, pod.Name, c.sc.ServiceName(), pod.Labels[v1alpha1.LabelUnit], track(candidate))
		}
	}
}

func (c series) release(releases []v1alpha1.GrayRelease) {
	for i := range releases {
		if r, latest := &releases[i], c.sc.Status.Release; latest != nil && r.Name == latest.Name {
			c.gauge(releaseInfo, 1, r.Name, r.Spec.Candidate.Version, string(r.Status.Phase), r.Status.Reason)
		}
	}
}

func track(candidate bool) string {
	if candidate {
		return trackCandidate
	}
	return trackStable
}

func cut(text string) string {
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return text
}
