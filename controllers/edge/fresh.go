package edge

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	checkTimeout = 10 * time.Second
	// The pause between checks bounds what a storm of connections asks of the API server.
	checkGap = 200 * time.Millisecond
)

// checks lets all who wait at one time share the next check of freshness.
type checks struct {
	wanted chan struct{}
	mu     sync.Mutex
	next   *check
}

type check struct {
	done chan struct{}
	err  error
}

// awaitFresh returns once the feed has heard of all that the API server had at some time after the
// call. Whatever another replica has told a site is then known here too.
func (m *mirror) awaitFresh(ctx context.Context) error {
	m.checks.mu.Lock()
	if m.checks.next == nil {
		m.checks.next = &check{done: make(chan struct{})}
		m.checks.wanted <- struct{}{}
	}
	next := m.checks.next
	m.checks.mu.Unlock()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-next.done:
		return next.err
	}
}

func (m *mirror) runChecks(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		select {
		case <-ctx.Done():
			return
		case <-m.checks.wanted:
		}
		m.checks.mu.Lock()
		current := m.checks.next
		m.checks.next = nil
		m.checks.mu.Unlock()
		if err := m.checkFresh(ctx); err != nil {
			current.err = fmt.Errorf("this replica can't confirm that its rules are current: %w", err)
		}
		close(current.done)
	}, checkGap)
}

func (m *mirror) checkFresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	m.noteDeletions(map[types.UID]bool{})
	defer m.noteDeletions(nil)
	kinds, ctx := errgroup.WithContext(ctx)
	kinds.Go(func() error { return awaitKind(ctx, m, "SchedulingContextList", m.contexts) })
	kinds.Go(func() error { return awaitKind(ctx, m, "ComputeProfileList", m.profiles) })
	kinds.Go(func() error { return awaitKind(ctx, m, "UnitMapList", m.unitMaps) })
	kinds.Go(func() error { return awaitKind(ctx, m, "EdgeSiteList", m.sites) })
	return kinds.Wait()
}

func (m *mirror) noteDeletions(into map[types.UID]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deleted = into
}

// awaitKind compares objects and not the list's version, which a quiet watch reaches only once a minute.
func awaitKind[T client.Object](ctx context.Context, m *mirror, listKind string, known objects[T]) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(listKind))
	if err := m.live.List(ctx, list); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		return known.reached(list, m.deleted), nil
	})
}

// reached reports whether every object is as the list has it, or has changed since.
func (known objects[T]) reached(list *metav1.PartialObjectMetadataList, deleted map[types.UID]bool) bool {
	listed := make(map[types.NamespacedName]bool, len(list.Items))
	for i := range list.Items {
		item := &list.Items[i]
		key := client.ObjectKeyFromObject(item)
		listed[key] = true
		if object, exists := known[key]; !deleted[item.UID] && (!exists || older(object.GetResourceVersion(), item.ResourceVersion)) {
			return false
		}
	}
	for key, object := range known {
		if !listed[key] && !older(list.ResourceVersion, object.GetResourceVersion()) {
			return false
		}
	}
	return true
}

func older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order < 0
}
