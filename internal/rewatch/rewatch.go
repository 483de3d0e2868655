// Package rewatch brings informers back promptly after an outage of the API server, and says when all are.
// Left alone, each backs off by itself for up to a minute, and a controller mixes kinds from before and after.
package rewatch

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	retryPeriod = 250 * time.Millisecond
	// warmUp is how long an API server that answers again may still refuse a kind, or take to send it.
	// After that, a kind that is gone for good holds up nobody.
	warmUp = 20 * time.Second
)

// Informers makes informers. The zero value is ready.
type Informers struct {
	mu     sync.Mutex
	behind map[*source]outage
}

// outage is when an informer last failed to reach the API server, and the version that it had then.
type outage struct {
	at      time.Time
	version string
}

// New is cache.NewSharedIndexInformer.
func (i *Informers) New(from cache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	s := &source{all: i, from: cache.ToListerWatcherWithContext(from)}
	s.informer = cache.NewSharedIndexInformer(&cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}, kind, resync, indexers)
	return s.informer
}

// Current reports whether every informer that was cut off has listed its kind again.
func (i *Informers) Current() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.DeleteFunc(i.behind, (*source).over)
	for _, last := range i.behind {
		if last.version != "" { // A kind that was never listed has no old facts, and its own readers wait anyway.
			return false
		}
	}
	return true
}

type source struct {
	all      *Informers
	from     cache.ListerWatcherWithContext
	informer cache.SharedIndexInformer
}

func (s *source) over(o outage) bool {
	return s.informer.LastSyncResourceVersion() != o.version || time.Since(o.at) > warmUp
}

// cutOff takes note of a request's error, which may be nil, and reports whether the informer is behind.
func (s *source) cutOff(err error) bool {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		if s.all.behind == nil {
			s.all.behind = map[*source]outage{}
		}
		s.all.behind[s] = outage{time.Now(), s.informer.LastSyncResourceVersion()}
	}
	last, found := s.all.behind[s]
	return found && !s.over(last)
}

func (s *source) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return insist(ctx, s, options, s.from.ListWithContext)
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return insist(ctx, s, options, s.from.WatchWithContext)
	}
	watcher, err := s.from.WatchWithContext(ctx, options)
	if err != nil && s.cutOff(err) {
		// A restarted server can't resume a watch, and a resumed one wouldn't say when it has caught up.
		return nil, apierrors.NewResourceExpired(err.Error())
	}
	return watcher, err
}

// insist repeats a request for a whole kind through an outage, and then asks for the latest state.
func insist[T any](ctx context.Context, s *source, options metav1.ListOptions, request func(context.Context, metav1.ListOptions) (T, error)) (T, error) {
	for {
		if s.cutOff(nil) {
			options.ResourceVersion = ""
		}
		answer, err := request(ctx, options)
		// The informer itself deals with a server that has no streaming lists, and with an expired page.
		if err == nil || !s.cutOff(err) || apierrors.IsInvalid(err) || apierrors.IsResourceExpired(err) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, err
		case <-time.After(wait.Jitter(retryPeriod, 1)):
		}
	}
}
