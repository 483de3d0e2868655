package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	"github.com/usc-scheduler/usc/scheduler-plugin/lull"
)

// bindBeforeEvents makes the Scheduled Events of all profiles give way to their bindings.
func bindBeforeEvents(ctx context.Context, config *rest.Config, profiles profile.Map) error {
	client, err := eventsclient.NewForConfig(config)
	if err != nil {
		return err
	}
	sink := lull.NewSink(&events.EventSinkImpl{Interface: client})
	broadcaster := events.NewBroadcaster(sink)
	for name, plugins := range profiles {
		profiles[name] = &bindingFirst{Framework: plugins, sink: sink, recorder: broadcaster.NewRecorder(scheme.Scheme, name)}
	}
	return broadcaster.StartRecordingToSinkWithContext(ctx)
}

type bindingFirst struct {
	framework.Framework
	sink     *lull.Sink
	recorder events.EventRecorderLogger
}

func (p *bindingFirst) EventRecorder() events.EventRecorderLogger { return p.recorder }

func (p *bindingFirst) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	defer p.sink.Binding()()
	return p.Framework.RunBindPlugins(ctx, state, pod, nodeName)
}
