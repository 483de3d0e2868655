package mesh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Changes is the writes that bring one routing API's objects to a plan.
type Changes struct {
	Subsets, Routes, Deletes []client.Object
	// RoutesNeedSubsets is true if the routes name a subset that isn't written yet. Otherwise one that
	// is slow or refused holds up no rollback.
	RoutesNeedSubsets bool
	// Urgent is true if a team's policy is hidden, or callers are without routes, until they are made.
	Urgent bool
	// Routed is set by Write once the routes are written, whatever else is refused.
	Routed bool
}

// Empty reports whether there is nothing to write.
func (c *Changes) Empty() bool { return len(c.Subsets)+len(c.Routes)+len(c.Deletes) == 0 }

// Differs reports whether an existing object must be rewritten. It gives wanted the existing
// object's identity, and the metadata that others have added.
func Differs(current, wanted *metav1.ObjectMeta, sameSpec bool) bool {
	merged := current.DeepCopy()
	merged.Labels, merged.Annotations = labels.Merge(current.Labels, wanted.Labels), labels.Merge(current.Annotations, wanted.Annotations)
	delete(merged.Annotations, annotationRetired)
	*wanted = *merged
	return !sameSpec || !maps.Equal(merged.Annotations, current.Annotations) || !maps.Equal(merged.Labels, current.Labels)
}

func isNew(object client.Object) bool { return object.GetResourceVersion() == "" }

// CreateNothing drops the writes of new objects.
func (c *Changes) CreateNothing() {
	c.Subsets, c.Routes = slices.DeleteFunc(c.Subsets, isNew), slices.DeleteFunc(c.Routes, isNew)
}

// Retire deletes the routes, and the subsets once no proxy can still have those.
func (c *Changes) Retire(written *Objects, w Waits) {
	if len(written.Routes) > 0 {
		c.Deletes = append(c.Deletes, written.Routes...)
		return
	}
	for _, object := range written.Subsets {
		since, err := time.Parse(time.RFC3339Nano, object.GetAnnotations()[annotationRetired])
		if err != nil {
			retired := object.DeepCopyObject().(client.Object)
			retired.GetAnnotations()[annotationRetired] = w.Now.Format(time.RFC3339Nano)
			c.Subsets = append(c.Subsets, retired)
		} else if w.Passed(since) {
			c.Deletes = append(c.Deletes, object)
		}
	}
}

// Write makes the changes, and stamps what it writes with trace.
func (c *Changes) Write(ctx context.Context, to client.Client, trace tracing.Parent) error {
	var undeclared error
	var later []client.Object
	for _, object := range c.Subsets {
		// A rollback doesn't wait for the Services that the next plan may need.
		if _, standIn := object.(*corev1.Service); standIn && isNew(object) && !c.RoutesNeedSubsets {
			later = append(later, object)
		} else if undeclared = errors.Join(undeclared, put(ctx, to, trace, object)); undeclared != nil && c.RoutesNeedSubsets {
			return undeclared
		}
	}
	unrouted := put(ctx, to, trace, c.Routes...)
	c.Routed = unrouted == nil
	// What is to be deleted may have a successor among the writes that failed.
	if err := errors.Join(undeclared, unrouted); err != nil {
		return err
	}
	refused := put(ctx, to, trace, later...) // The deletes may make room in a quota.
	for _, object := range c.Deletes {
		if err := to.Delete(ctx, object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())}); client.IgnoreNotFound(err) != nil {
			return errors.Join(refused, fmt.Errorf("deleting %s: %w", Describe(object), err))
		}
	}
	return refused
}

// strict makes a CRD that is too old for a field refuse it. Dropped, a mirror's fraction would mean all requests.
const strict = client.FieldValidation(metav1.FieldValidationStrict)

func put(ctx context.Context, to client.Client, trace tracing.Parent, objects ...client.Object) error {
	for _, object := range objects {
		object.GetAnnotations()[v1alpha1.AnnotationTraceparent] = string(trace)
		var err error
		if isNew(object) {
			err = create(ctx, to, object)
		} else {
			err = to.Update(ctx, object, strict)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", Describe(object), err)
		}
	}
	return nil
}

func create(ctx context.Context, to client.Client, object client.Object) error {
	err := to.Create(ctx, object, strict)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	owner, _ := Owning(object)
	if to.Get(ctx, client.ObjectKeyFromObject(object), object) == nil && !owner.Owns(object) {
		return NameTaken(object)
	}
	return err
}
