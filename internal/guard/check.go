package guard

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	defaultCheckInterval = 30 * time.Second
	// breachesToFail is how many results in a row must be out of bounds.
	breachesToFail = 2
)

// check is a Check and its latest result.
type check struct {
	v1alpha1.Check
	// step is the step in which it was last asked, at askedAt.
	step    int32
	askedAt time.Time
	// trouble is why the latest result is no pass.
	trouble  string
	breaches int
}

func (c *check) interval() time.Duration {
	if c.Interval == nil {
		return defaultCheckInterval
	}
	return c.Interval.Duration
}

// runCheck asks at the check's interval, and at the start of each step, once the candidate has traffic.
func (w *watch) runCheck(ctx context.Context, c *check) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(minCheckInterval / 4):
		}
		w.mu.Lock()
		target := w.target
		w.mu.Unlock()
		// Only this goroutine writes c, so it reads c unlocked.
		wait := max(c.interval(), minCheckInterval)
		if target.Step != c.step && c.breaches == 0 {
			wait = minCheckInterval
		}
		if target.Step == 0 || time.Since(c.askedAt) < wait {
			continue
		}
		askedAt := time.Now()
		values, err := w.guard.prometheus.queryIn(ctx, target.Release.Namespace, expand(c.Query, target))
		w.mu.Lock()
		c.step, c.askedAt = target.Step, askedAt
		c.note(values, err)
		w.mu.Unlock()
	}
}

// note judges a result. One that says nothing neither counts as a breach nor clears one.
func (c *check) note(values []float64, err error) {
	c.trouble = ""
	if err != nil {
		c.trouble = "can't be answered: " + err.Error()
		return
	}
	if len(values) == 0 {
		c.trouble = "has an empty result"
	}
	for _, value := range values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			c.trouble = fmt.Sprintf("is %g, as after a division by zero", value)
		} else if breach := c.breach(value); breach != "" {
			c.trouble = breach
			c.breaches++
			return
		}
	}
	if c.trouble == "" {
		c.breaches = 0
	}
}

func (c *check) breach(value float64) string {
	if high, err := c.Max.Float(); err == nil && value > high {
		return fmt.Sprintf("is %g, above its max of %g", value, high)
	}
	if low, err := c.Min.Float(); err == nil && value < low {
		return fmt.Sprintf("is %g, below its min of %g", value, low)
	}
	return ""
}

// finding is nil if the check passes in this step.
func (c *check) finding(step int32) *v1alpha1.Evidence {
	switch {
	case c.breaches >= breachesToFail:
		return &v1alpha1.Evidence{
			Verdict: v1alpha1.VerdictFail, Reason: ReasonCheckFailed,
			Message: fmt.Sprintf("check %q %s, and was out of bounds the time before", c.Name, c.trouble),
		}
	case c.askedAt.IsZero() || c.step != step:
		return waiting(ReasonCheckWaiting, "check %q has no result in this step yet", c.Name)
	case c.trouble != "":
		return waiting(ReasonCheckWaiting, "check %q %s", c.Name, c.trouble)
	}
	return nil
}

// expand fills in a query's variables. Kubernetes names hold nothing that is special in a PromQL string.
func expand(query string, target Target) string {
	return strings.NewReplacer(
		"$namespace", target.Release.Namespace, "$service", target.Service,
		"$candidate", namePattern(target.Candidate), "$stable", namePattern(target.Stable),
	).Replace(query)
}

func namePattern(pods []*corev1.Pod) string {
	if len(pods) == 0 {
		return "a^" // Matches nothing, whereas an empty pattern matches every series that lacks the label.
	}
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = strings.ReplaceAll(pod.Name, ".", "[.]")
	}
	return "(?:" + strings.Join(names, "|") + ")"
}
