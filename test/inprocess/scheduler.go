// Package inprocess runs kube-scheduler's own queue, cache and plugins with USC's, one pod at a time
// and without an API server. It is for tests and benchmarks that place thousands of pods.
package inprocess

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulerplugin "github.com/usc-scheduler/usc/scheduler-plugin"
)

// StockConfig configures an unchanged kube-scheduler.
const StockConfig = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

// Scheduler is a scheduler whose informers never run: Put fills them. It isn't safe for concurrent use.
type Scheduler struct {
	ctx       context.Context
	scheduler *scheduler.Scheduler
	informers informers.SharedInformerFactory
	profile   string
	failure   error
}

// New makes a scheduler from a KubeSchedulerConfiguration. It lasts as long as ctx.
func New(ctx context.Context, configuration string) (*Scheduler, error) {
	config, err := decodeConfig(configuration)
	if err != nil {
		return nil, err
	}
	api := fake.NewSimpleClientset()
	api.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
	s := &Scheduler{ctx: klog.NewContext(ctx, logr.Discard()), informers: scheduler.NewInformerFactory(api, 0, nil), profile: config.Profiles[0].SchedulerName}
	contexts := &schedulerplugin.Contexts{}
	s.scheduler, err = scheduler.New(s.ctx, api, s.informers, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(config.Profiles...),
		scheduler.WithPercentageOfNodesToScore(config.PercentageOfNodesToScore),
		scheduler.WithParallelism(1),
		scheduler.WithKubeConfig(&rest.Config{Dial: noAPIServer}),
		scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{
			schedulerplugin.Name: schedulerplugin.Factory(contexts),
		}),
	)
	if err != nil {
		return nil, err
	}
	s.scheduler.FailureHandler = func(_ context.Context, _ framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, _ *fwk.NominatingInfo, _ time.Time) {
		s.scheduler.SchedulingQueue.Done(pod.Pod.UID)
		s.failure = status.AsError()
	}
	return s, nil
}

func noAPIServer(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("an in-process scheduler has no API server")
}

// Put adds or replaces nodes, bound pods, and objects of any other kind that the scheduler watches.
// It takes them over, so change only copies.
func (s *Scheduler) Put(objects ...client.Object) error {
	var errs error
	for _, object := range objects {
		if object.GetUID() == "" {
			object.SetUID(uuid.NewUUID())
		}
		switch object := object.(type) {
		case *corev1.Node:
			if object.Status.Allocatable == nil {
				object.Status.Allocatable = object.Status.Capacity
			}
			s.scheduler.Cache.AddNode(logr.Discard(), object)
		case *corev1.Pod:
			errs = errors.Join(errs, s.putPod(object))
		default:
			errs = errors.Join(errs, s.store(object))
		}
	}
	return errs
}

func (s *Scheduler) putPod(pod *corev1.Pod) error {
	if before, err := s.scheduler.Cache.GetPod(pod); err == nil {
		return s.scheduler.Cache.UpdatePod(logr.Discard(), before, pod)
	}
	return s.scheduler.Cache.AddPod(logr.Discard(), pod)
}

func (s *Scheduler) store(object client.Object) error {
	watched := true
	informer := s.informers.InformerFor(object, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		watched = false
		return nil
	})
	if !watched {
		return fmt.Errorf("the scheduler doesn't watch %T", object)
	}
	return informer.GetStore().Add(object)
}

// Framework returns the first profile's plugins.
func (s *Scheduler) Framework() framework.Framework { return s.scheduler.Profiles[s.profile] }

// RemovePod frees what a bound pod holds.
func (s *Scheduler) RemovePod(pod *corev1.Pod) error {
	return s.scheduler.Cache.RemovePod(logr.Discard(), pod)
}

// RemoveNode takes a node away.
func (s *Scheduler) RemoveNode(node *corev1.Node) error {
	return s.scheduler.Cache.RemoveNode(logr.Discard(), node)
}

// Place runs one scheduling cycle of the first profile, and returns a copy of the pod with its node.
// A pod that fits nowhere is dropped, with a *framework.FitError that holds its condition's message.
func (s *Scheduler) Place(pod *corev1.Pod) (*corev1.Pod, error) {
	pod = pod.DeepCopy()
	pod.UID, pod.Spec.SchedulerName, s.failure = uuid.NewUUID(), s.profile, nil
	if err := s.store(pod); err != nil {
		return nil, err
	}
	s.scheduler.SchedulingQueue.Add(s.ctx, pod)
	s.scheduler.ScheduleOne(s.ctx)
	if s.failure != nil {
		return nil, s.failure
	}
	assumed, err := s.scheduler.Cache.GetPod(pod)
	if err != nil {
		return nil, err
	}
	return assumed, s.scheduler.Cache.AddPod(logr.Discard(), assumed)
}
