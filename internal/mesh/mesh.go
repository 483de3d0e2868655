// Package mesh is what the reconciler asks of a routing API, and what the APIs' renderers share.
package mesh

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/timer"
)

// Index is the cache's index over a Provider's kinds.
const Index = "concerns"

// Provider reads the objects of one routing API.
type Provider interface {
	// API names the group and version that the cluster must serve, and Kinds its kinds that are read.
	API() string
	Kinds() []client.Object
	// Keys returns an object's keys in Index, and Concerned whose routes it can affect.
	Keys(client.Object) []string
	Concerned(client.Object) Concerned
	// Read reads a context's own objects from the cache.
	Read(context.Context, Owner) (State, error)
}

// State is a context's objects in one routing API, and what surrounds them.
type State interface {
	Written() *Objects
	// Survey reads what others have written about the Service. The methods below need it.
	Survey(context.Context, Service) error
	// Rival returns someone else's object that routes the Service, and so is in the way of another API's routes.
	Rival() *Conflict
	// Conflict returns the worst thing that keeps callers from getting this API's routes, or nil.
	Conflict(Needs, Waits) *Conflict
	// Fits says what of a plan the API can't express, or returns nil.
	Fits(*plan.Plan) *plan.Limit
	// Declare adds the writes of a plan's subsets, and Route those of its routes. With yield, the
	// routes make way for a Rival.
	Declare(*Changes, *plan.Plan, Waits)
	Route(c *Changes, next *plan.Plan, yield bool, w Waits)
	// Remove adds the next writes that take USC off the Service without failing a call. It creates
	// nothing, as the namespace may be going too.
	Remove(*Changes, Waits)
}

// Objects is what USC has written for a context in one routing API.
type Objects struct {
	// Routes hold the plan's routes, and Subsets what those depend on.
	Routes, Subsets []client.Object
	// Anchor is the one of Routes that holds the plan's memory, or nil.
	Anchor client.Object
	// Declared are the plan's subsets in Subsets.
	Declared []plan.Subset
	// NameTaken is set if USC can't write at all.
	NameTaken *Conflict

	// Suffix ends the names of the Services that stand in for subsets. It is empty if the API has subsets.
	Suffix string
	// Unlisted are the stand-ins without an EndpointSlice yet, and Empty those whose slices have no ready endpoint.
	Unlisted, Empty []plan.Subset
}

// Service is the routed Service. Its Object is nil if it doesn't exist.
type Service struct {
	Name   string
	Object *corev1.Service
	Ports  Ports
}

// Needs is what a context's routes depend on, or may come to.
type Needs struct {
	// Matches is true if they may match at all, and Methods if on the method, as a fence or a mirror does.
	Matches, Methods bool
	// Headers are the lower-case names of the headers, with "cookie" for any cookie.
	Headers []string
	// Waypoint is true if the pods are in Istio's ambient mode.
	Waypoint bool
}

// Conflict is something that keeps callers from getting the plan.
type Conflict struct {
	Reason, Message string
	Hold            plan.Hold
	// Pending is true if it should pass by itself.
	Pending bool
	// Supplants is true if it routes every caller, so that USC's routes could only hide it.
	Supplants bool
}

func (c *Conflict) Error() string { return c.Message }

// Waits tests whether writes have reached every proxy.
type Waits struct {
	*timer.Waits
	// Delay is the longest that this may take.
	Delay time.Duration
}

// At returns Waits for now.
func At(now time.Time, delay time.Duration) Waits { return Waits{new(timer.At(now)), delay} }

// Passed reports whether a write made at start has arrived.
func (w Waits) Passed(start time.Time) bool { return w.Over(start, w.Delay) }

// OwnerOf returns the owner of a context's routing objects.
func OwnerOf(sc *v1alpha1.SchedulingContext) Owner { return Owner(client.ObjectKeyFromObject(sc)) }
