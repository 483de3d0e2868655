package workload

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Annotations that make a pod misbehave, at its start or later.
const (
	// ReadyAnnotation "false" fails a pod's readiness probe. On a Node, it takes the node down.
	ReadyAnnotation = "sandbox.usc.io/ready"
	// ErrorRateAnnotation is the share of calls that fail, from 0 to 1.
	ErrorRateAnnotation = "sandbox.usc.io/error-rate"
	// LatencyAnnotation is how long each call takes, such as 200ms.
	LatencyAnnotation = "sandbox.usc.io/latency"
	// RestartsAnnotation is the container's restart count. With ready "false" the pod is in CrashLoopBackOff.
	RestartsAnnotation = "sandbox.usc.io/restarts"
	// CounterResetsAnnotation sets the request counters back to zero each time that it grows.
	CounterResetsAnnotation = "sandbox.usc.io/counter-resets"
	// ExitCodeAnnotation is the code with which a pod that isn't restarted finishes.
	ExitCodeAnnotation = "sandbox.usc.io/exit-code"
	// CPUPerCallAnnotation is the CPU time that the metrics API charges for a call.
	CPUPerCallAnnotation = "sandbox.usc.io/cpu-per-call"
)

const defaultCPUPerCall = 5 * time.Millisecond

// Behavior is what a pod's annotations ask of it.
type Behavior struct {
	Ready         bool
	ErrorRate     float64
	Latency       time.Duration
	Restarts      int32
	CounterResets int32
	ExitCode      int32
	CPUPerCall    time.Duration
}

// CrashLooping reports whether the application is down behind its sidecar.
func (b Behavior) CrashLooping() bool { return !b.Ready && b.Restarts > 0 }

// ParseBehavior reads a pod's annotations. Each bad one is named in the error and left at its default.
func ParseBehavior(annotations map[string]string) (Behavior, error) {
	b := Behavior{Ready: true, CPUPerCall: defaultCPUPerCall}
	err := errors.Join(
		read(annotations, ReadyAnnotation, "true or false", &b.Ready, parseBool),
		read(annotations, ErrorRateAnnotation, "a number from 0 to 1", &b.ErrorRate, parseShare),
		read(annotations, LatencyAnnotation, "a duration such as 200ms", &b.Latency, parseDuration),
		read(annotations, RestartsAnnotation, "a whole number", &b.Restarts, parseCount),
		read(annotations, CounterResetsAnnotation, "a whole number", &b.CounterResets, parseCount),
		read(annotations, ExitCodeAnnotation, "a whole number", &b.ExitCode, parseCount),
		read(annotations, CPUPerCallAnnotation, "a duration such as 5ms", &b.CPUPerCall, parseDuration),
	)
	return b, err
}

func read[T comparable](annotations map[string]string, key, want string, into *T, parse func(string) (T, bool)) error {
	text, found := annotations[key]
	if !found {
		return nil
	}
	value, ok := parse(text)
	if !ok {
		return fmt.Errorf("annotation %s: %q is not %s", key, text, want)
	}
	*into = value
	return nil
}

func parseBool(text string) (value, ok bool) {
	return text == "true", text == "true" || text == "false"
}

func parseShare(text string) (float64, bool) {
	share, err := strconv.ParseFloat(text, 64)
	return share, err == nil && share >= 0 && share <= 1
}

func parseDuration(text string) (time.Duration, bool) {
	duration, err := time.ParseDuration(text)
	return duration, err == nil && duration >= 0
}

func parseCount(text string) (int32, bool) {
	count, err := strconv.ParseInt(text, 10, 32)
	return int32(count), err == nil && count >= 0
}
