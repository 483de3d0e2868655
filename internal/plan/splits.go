package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// pinSplits decides whether the routes tell revisions apart, and sorts the pods into sides.
func (b *builder) pinSplits() {
	b.stable = b.Pods
	b.Splits = slices.Clone(b.Splits)
	for i := range b.Splits {
		split := &b.Splits[i]
		if split.Mode == v1alpha1.SplitWithdrawn || slices.Contains(b.before.RolledBack, split.UID) {
			split.Mode = v1alpha1.SplitWithdrawn
			b.plan.Memory.RolledBack = append(b.plan.Memory.RolledBack, split.UID)
		}
	}
	if len(b.Splits) == 0 {
		return
	}

	stable := slices.DeleteFunc(slices.Clone(b.Pods), func(pod Pod) bool {
		return pod.Revision == Label{} || b.claimed(pod)
	})
	if b.pinned = b.mustPin() || b.Hold == Free && (len(b.before.Splits) > 0 || b.canStartPin(stable)); !b.pinned {
		return
	}
	b.stable = stable
	b.rememberStable()
	for i := range b.Splits {
		if mode := b.Splits[i].Mode; mode == v1alpha1.SplitOpen || mode == v1alpha1.SplitHandingOver {
			b.active = &b.Splits[i]
		}
	}
	if b.active == nil {
		return
	}
	// A revision that one release has withdrawn gets nothing through another.
	b.candidate = slices.DeleteFunc(slices.Clone(b.Pods), func(pod Pod) bool {
		return pod.Revision == Label{} || !b.active.Claims(pod) || slices.ContainsFunc(b.Splits, func(split Split) bool {
			return split.Mode == v1alpha1.SplitWithdrawn && split.Claims(pod)
		})
	})
	for _, pod := range b.candidate {
		b.candidateRevisions[pod.Revision] = true
	}
}

// claimed reports whether a pod is the candidate of any split.
func (f *Facts) claimed(pod Pod) bool {
	return slices.ContainsFunc(f.Splits, func(split Split) bool { return split.Claims(pod) })
}

// mustPin reports whether a candidate would get more than it may without the pins.
func (b *builder) mustPin() bool {
	return slices.ContainsFunc(b.Splits, func(split Split) bool {
		if b.Hold == NoSubsets && split.Mode != v1alpha1.SplitWithdrawn {
			return false
		}
		// Side-by-side pods serve before their release exists, so they can wait for a safe start.
		return (split.Revision != "" || len(b.before.Splits) > 0) && slices.ContainsFunc(b.Pods, split.Claims)
	})
}

// canStartPin reports whether pinning would fail no call.
func (b *builder) canStartPin(stable []Pod) bool {
	safe := true
	for _, area := range b.areas() {
		safe = safe && (anyReady(area, stable) || !anyReady(area, b.Pods))
		for _, revision := range revisionsOf(stable) {
			safe = b.usable(selector{area: area, revision: revision}) && safe
		}
	}
	return safe
}

// rememberStable keeps the stable revisions through a time without pods, so that routes have somewhere to point.
func (b *builder) rememberStable() {
	b.plan.Memory.Stable = revisionsOf(b.stable)
	if len(b.stable) > 0 {
		return
	}
	for _, revision := range b.before.Stable {
		claimed := func(split Split) bool {
			return split.Claims(Pod{Revision: revision}) || slices.ContainsFunc(b.Pods, func(pod Pod) bool { return pod.Revision == revision && split.Claims(pod) })
		}
		if !slices.ContainsFunc(b.Splits, claimed) {
			b.plan.Memory.Stable = append(b.plan.Memory.Stable, revision)
		}
	}
}

func revisionsOf(pods []Pod) []Label {
	revisions := map[Label]bool{}
	for _, pod := range pods {
		revisions[pod.Revision] = true
	}
	return slices.SortedFunc(maps.Keys(revisions), func(a, b Label) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), strings.Compare(a.Value, b.Value))
	})
}

// answerSplits records what the routes give each candidate.
func (b *builder) answerSplits() {
	if !b.pinned {
		return
	}
	for i := range b.Splits {
		split := &b.Splits[i]
		answer := EnforcedSplit{UID: split.UID, AppliedSplit: v1alpha1.AppliedSplit{
			Release: split.Release, Serial: split.Serial, Closed: true, Since: metav1.NewMicroTime(b.waits.Now),
		}}
		if split == b.active {
			answer.Permille, answer.Closed = b.leastShare, !b.candidateRouted
		}
		before := b.before.Split(split.UID)
		// The old pods get calls again while the candidate is short, and must then drain afresh.
		redrains := split.Mode == v1alpha1.SplitHandingOver && split.Permille == whole && before.Permille != answer.Permille
		if before.UID != "" && before.Serial == answer.Serial && before.Closed == answer.Closed && !redrains {
			answer.Since = before.Since
		}
		newlyPinned := before.UID == "" && slices.ContainsFunc(b.Pods, split.Claims)
		b.plan.Urgent = b.plan.Urgent || newlyPinned || answer.Permille < before.Permille
		b.plan.Memory.Splits = append(b.plan.Memory.Splits, answer)
	}
}
