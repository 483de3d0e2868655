package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Each score is a cluster in every proxy for every unit and revision, so overrides add only the most common ones.
const maxOverrideScores = 16

// selector picks the pods that agree with its non-zero fields. The zero selector is the whole Service.
type selector struct {
	area     v1alpha1.Location
	revision Label
	score    int32
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// name is a readable DNS label that ends in a hash of the selector, so a name never changes meaning.
func (s selector) name() string {
	words := cmp.Or(s.area.Zone, s.area.Region) + " " + s.revision.Value
	if s.score != 0 {
		words += " s" + strconv.Itoa(int(s.score))
	}
	readable := notInName.ReplaceAllString(strings.ToLower("usc "+words), "-")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d", s.area.Region, s.area.Zone, s.revision.Key, s.revision.Value, s.score))
	return fmt.Sprintf("%s-%x", strings.TrimSuffix(readable[:min(len(readable), 50)], "-"), sum[:4])
}

func (s selector) labels() map[string]string {
	labels := map[string]string{corev1.LabelTopologyRegion: s.area.Region, corev1.LabelTopologyZone: s.area.Zone, s.revision.Key: s.revision.Value}
	if s.score != 0 {
		labels[v1alpha1.LabelCapacityScore] = strconv.Itoa(int(s.score))
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

// selects reports whether a pod is in the subset.
func (s Subset) selects(pod Pod) bool {
	for key, value := range s.Labels {
		has := ""
		switch key {
		case corev1.LabelTopologyRegion:
			has = pod.Place.Region
		case corev1.LabelTopologyZone:
			has = pod.Place.Zone
		case v1alpha1.LabelCapacityScore:
			has = strconv.Itoa(int(pod.Labelled))
		case pod.Revision.Key:
			has = pod.Revision.Value
		}
		if has != value {
			return false
		}
	}
	return true
}

// awaitEndpoints keeps weights off the subsets that are still empty for the mesh, though they have a ready pod.
func (b *builder) awaitEndpoints() {
	for _, subset := range b.Empty {
		_, topUp := subset.Labels[v1alpha1.LabelCapacityScore]
		for i := range b.Pods {
			switch pod := &b.Pods[i]; {
			case !pod.Ready || !subset.selects(*pod):
			case !topUp:
				pod.Ready = false
			case pod.Labelled == pod.Score:
				pod.Labelled = 0
			}
		}
	}
}

// foresee declares the subsets that the next pod, drain or release would need, so that it takes one write.
func (b *builder) foresee() {
	if b.Hold == NoSubsets {
		return
	}
	if b.topUpUse != topUpsAbsent {
		b.topUps = b.topUpScores()
	}
	revisions := map[Label]bool{{}: true}
	for _, split := range b.Splits {
		if split.Revision != "" {
			revisions[Label{RevisionKey, split.Revision}] = true
		}
	}
	for _, hash := range b.Upcoming {
		revisions[Label{RevisionKey, hash}] = true
	}
	if b.Releasing || len(b.Splits) > 0 {
		for _, pod := range b.Pods {
			revisions[pod.Revision] = true
		}
	}
	for _, area := range b.areas() {
		for revision := range revisions {
			b.want(selector{area, revision, 0})
			for _, score := range b.topUps {
				b.want(selector{area, revision, score})
			}
		}
	}
}

// topUpScores returns the scores that may get a top-up: all but the lowest.
func (b *builder) topUpScores() []int32 {
	overrides := map[int32]int{}
	for _, pod := range b.Pods {
		if !slices.Contains(b.Scores, pod.Score) {
			overrides[pod.Score]++
		}
	}
	commonFirst := slices.SortedFunc(maps.Keys(overrides), func(a, b int32) int { return cmp.Or(overrides[b]-overrides[a], int(b-a)) })
	scores := slices.Concat(b.Scores, commonFirst[:min(len(commonFirst), maxOverrideScores)])
	slices.Sort(scores)
	return scores[min(1, len(scores)):]
}

// want declares a selector's subset, and returns its name. The whole Service needs none.
func (b *builder) want(s selector) string {
	name, known := b.names[s]
	if !known && s != (selector{}) {
		name = s.name()
		b.names[s], b.wanted[name] = name, s
	}
	return name
}

// usable reports whether every proxy has a subset. A route that names one too early fails calls.
func (b *builder) usable(s selector) bool {
	name := b.want(s)
	if name == "" {
		return true
	}
	since := b.waits.Now
	if subset, ok := b.declared[name]; ok {
		since = subset.Since
	}
	usable := b.passed(since)
	b.plan.Status.Waiting = b.plan.Status.Waiting || !usable
	return usable
}

// keepSubsets declares what is wanted, and keeps what a proxy may still route to.
func (b *builder) keepSubsets() {
	inUse := b.inUse()
	subsets := maps.Clone(b.declared)
	maps.DeleteFunc(subsets, func(name string, _ Subset) bool {
		_, wanted := b.wanted[name]
		return !wanted && !inUse(name)
	})
	for name, s := range b.wanted {
		subset, ok := subsets[name]
		if !ok {
			subset.Since = b.waits.Now
			b.plan.Urgent = b.plan.Urgent || b.routed[name]
		}
		subsets[name] = Subset{Name: name, Labels: s.labels(), Since: subset.Since}
	}
	b.plan.Subsets = slices.SortedFunc(maps.Values(subsets), func(a, b Subset) int { return strings.Compare(a.Name, b.Name) })
}

// inUse returns a test of whether any proxy may hold a route to a subset.
func (b *builder) inUse() func(name string) bool {
	routed := namedBy(b.plan.Memory.Routes)
	return func(name string) bool {
		at, withdrawn := b.plan.Memory.Withdrawn[name]
		return routed[name] || withdrawn && !b.passed(at)
	}
}

// releaseScores finds the scores whose mislabelled pods can go without emptying a subset in use.
func (b *builder) releaseScores() {
	leaving := map[int32]bool{}
	for _, pod := range b.Pods {
		if pod.Labelled != 0 && pod.Labelled != pod.Score {
			leaving[pod.Labelled] = true
		}
	}
	routed, inUse := namedBy(b.plan.Memory.Routes), b.inUse()
	for _, score := range slices.Sorted(maps.Keys(leaving)) {
		// A top-up that is still routed has a pod that stays, or it would have been withdrawn.
		stale := func(subset Subset) bool {
			return subset.Labels[v1alpha1.LabelCapacityScore] == strconv.Itoa(int(score)) && !routed[subset.Name] && inUse(subset.Name)
		}
		if !slices.ContainsFunc(b.plan.Subsets, stale) {
			b.plan.Status.ReleasedScores = append(b.plan.Status.ReleasedScores, score)
		}
	}
}
