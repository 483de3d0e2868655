// Package tracing names the decision that an action belongs to, as a W3C traceparent.
package tracing

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Parent is a valid W3C traceparent, or empty.
type Parent string

var wellFormed = regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// Derive returns the trace of the decision that parts identify. As it is a hash, replicas agree on
// it without talking to each other, and it survives a restart.
func Derive(parts ...string) Parent {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return Parent(fmt.Sprintf("00-%x-%x-01", sum[:16], sum[16:24]))
}

// OfGeneration returns the trace of the latest change to an object's spec.
func OfGeneration(object metav1.Object) Parent {
	return Derive(string(object.GetUID()), strconv.FormatInt(object.GetGeneration(), 10))
}

// Of returns the trace that is stamped on an object, if any.
func Of(object metav1.Object) Parent {
	return Parse(object.GetAnnotations()[v1alpha1.AnnotationTraceparent])
}

// OfReplicaSet returns the trace that a ReplicaSet's new pods get: its release's, or else that of its latest change.
func OfReplicaSet(set metav1.Object) Parent { return cmp.Or(Of(set), OfGeneration(set)) }

// Parse returns text as a Parent, or nothing if it is malformed.
func Parse(text string) Parent {
	// W3C forbids ids of zeros, and a collector may refuse a whole batch for one.
	if !wellFormed.MatchString(text) || strings.Trim(Parent(text).ID(), "0") == "" || strings.Trim(Parent(text).SpanID(), "0") == "" {
		return ""
	}
	return Parent(text)
}

// ID returns the trace-id.
func (p Parent) ID() string {
	if p == "" {
		return ""
	}
	return string(p[3:35])
}

// SpanID returns the id of the trace's root span.
func (p Parent) SpanID() string {
	if p == "" {
		return ""
	}
	return string(p[36:52])
}

// Exemplar returns the labels that link a metric to the trace, or nil if there is none.
func (p Parent) Exemplar() map[string]string {
	if p == "" {
		return nil
	}
	return map[string]string{"trace_id": p.ID()}
}

// Cite appends the trace-id to a message for people, unless it is there already.
func (p Parent) Cite(message string) string {
	if p == "" || strings.HasSuffix(message, p.ID()+")") {
		return message
	}
	return message + " (trace-id " + p.ID() + ")"
}
