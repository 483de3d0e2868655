package rewatch_test

import (
	"context"
	"net/url"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/usc-scheduler/usc/internal/rewatch"
)

var (
	errDown     = &url.Error{Op: "Get", Err: syscall.ECONNREFUSED}
	errStarting = apierrors.NewForbidden(corev1.Resource("pods"), "", nil)
)

// server has one pod, whose version grows with every change of its own state.
type server struct {
	streams bool

	mu       sync.Mutex
	version  int
	failure  error
	watchers []watch.Interface
}

func (s *server) become(failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure, s.version = failure, s.version+1
	for _, watcher := range s.watchers {
		watcher.Stop()
	}
}

func (s *server) pod() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: strconv.Itoa(s.version)}}
}

func (s *server) List(metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: s.pod().ResourceVersion}, Items: []corev1.Pod{*s.pod()}}, s.failure
}

func (s *server) Watch(options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	watcher := watch.NewRaceFreeFake()
	switch {
	case s.failure != nil:
		return nil, s.failure
	case options.SendInitialEvents != nil && !s.streams:
		return nil, apierrors.NewInvalid(metav1.SchemeGroupVersion.WithKind("ListOptions").GroupKind(), "", nil)
	case options.SendInitialEvents != nil:
		end := s.pod()
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		watcher.Add(s.pod())
		watcher.Action(watch.Bookmark, end)
	case options.ResourceVersion != s.pod().ResourceVersion:
		return nil, apierrors.NewResourceExpired("too old")
	}
	s.watchers = append(s.watchers, watcher)
	return watcher, nil
}

func inform(ctx context.Context, s *server) (*rewatch.Informers, cache.SharedIndexInformer) {
	s.become(nil)
	informers := &rewatch.Informers{}
	informer := informers.New(s, &corev1.Pod{}, 0, nil)
	// The default handler sleeps by the real clock.
	_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {})
	go informer.RunWithContext(ctx)
	time.Sleep(time.Minute)
	return informers, informer
}

func TestCacheIsCurrentWithinASecondOfALongOutage(t *testing.T) {
	for _, streams := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{streams: streams}
			informers, informer := inform(t.Context(), s)
			for _, state := range []struct {
				failure error
				lasts   time.Duration
			}{{errDown, 5 * time.Minute}, {errStarting, 10 * time.Second}, {nil, time.Second}} {
				s.become(state.failure)
				if time.Sleep(state.lasts); informers.Current() != (state.failure == nil) {
					t.Fatalf("with streams %t and the failure %v, Current is %t", streams, state.failure, informers.Current())
				}
			}
			if got := informer.GetStore().List()[0].(*corev1.Pod).ResourceVersion; got != s.pod().ResourceVersion {
				t.Errorf("with streams %t, the cache has version %s of %d", streams, got, s.version)
			}
		})
	}
}

func TestKindThatStaysRefusedHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{streams: true}
		informers, _ := inform(t.Context(), s)
		s.become(errDown)
		time.Sleep(time.Minute)
		s.become(errStarting)
		if time.Sleep(time.Minute); !informers.Current() {
			t.Error("it is still waited for")
		}
	})
}

func TestKindThatWasNeverListedHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, informers := &server{streams: true, failure: errDown}, &rewatch.Informers{}
		informer := informers.New(s, &corev1.Pod{}, 0, nil)
		go informer.RunWithContext(t.Context())
		if time.Sleep(5 * time.Minute); !informers.Current() {
			t.Error("it is waited for")
		}
		s.become(nil)
		if time.Sleep(time.Second); !informer.HasSynced() {
			t.Error("it isn't listed within a second of the outage")
		}
	})
}
