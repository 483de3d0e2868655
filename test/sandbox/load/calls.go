package load

import (
	"fmt"
	"time"
)

// Call is what a client saw of one call.
type Call struct {
	Index int
	Start time.Time
	Took  time.Duration
	// Pod, Node and Version say who answered, also with a failure. They are empty if no pod did.
	// Version is the pod's label biz-version, else app.kubernetes.io/version, else version.
	Pod, Node, Version string
	Err                error
	// Injected is set if the pod failed the call because its annotations ask for that.
	Injected bool
}

// Calls are in the order of their start.
type Calls []Call

// Where returns the calls for which keep is true.
func (calls Calls) Where(keep func(Call) bool) Calls {
	var kept Calls
	for _, call := range calls {
		if keep(call) {
			kept = append(kept, call)
		}
	}
	return kept
}

// Since returns the calls that started at from or later.
func (calls Calls) Since(from time.Time) Calls {
	return calls.Where(func(c Call) bool { return !c.Start.Before(from) })
}

// Between returns the calls that started at from or later, and before to.
func (calls Calls) Between(from, to time.Time) Calls {
	return calls.Since(from).Where(func(c Call) bool { return c.Start.Before(to) })
}

// Last returns the latest n calls, or all if there are fewer.
func (calls Calls) Last(n int) Calls { return calls[max(0, len(calls)-n):] }

// Failed returns the calls that failed, for any cause.
func (calls Calls) Failed() Calls { return calls.Where(func(c Call) bool { return c.Err != nil }) }

// Injected returns the calls that a pod failed on purpose.
func (calls Calls) Injected() Calls { return calls.Where(func(c Call) bool { return c.Injected }) }

// Lost returns the calls that failed although no pod meant them to.
func (calls Calls) Lost() Calls {
	return calls.Where(func(c Call) bool { return c.Err != nil && !c.Injected })
}

// ByPod counts the calls that each pod answered, its injected failures included.
func (calls Calls) ByPod() map[string]int { return calls.countBy(func(c Call) string { return c.Pod }) }

// ByNode is ByPod for nodes.
func (calls Calls) ByNode() map[string]int {
	return calls.countBy(func(c Call) string { return c.Node })
}

// ByVersion is ByPod for versions.
func (calls Calls) ByVersion() map[string]int {
	return calls.countBy(func(c Call) string { return c.Version })
}

func (calls Calls) countBy(key func(Call) string) map[string]int {
	counts := map[string]int{}
	for _, call := range calls {
		if call.Pod != "" {
			counts[key(call)]++
		}
	}
	return counts
}

// String is a summary, with the first failure's time and cause.
func (calls Calls) String() string {
	summary := fmt.Sprintf("%d calls, by pod %v", len(calls), calls.ByPod())
	if failed := calls.Failed(); len(failed) > 0 {
		summary += fmt.Sprintf("; %d failed (%d injected), from %s to %s, the first with: %v", len(failed), len(calls.Injected()),
			failed[0].Start.Format("15:04:05.000"), failed[len(failed)-1].Start.Format("15:04:05.000"), failed[0].Err)
	}
	return summary
}
