package traces

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/usc-scheduler/usc/internal/spans"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// watchRefusals follows the Events that admission leaves. Unlike an informer it keeps none, as any
// namespace can make them, in any number and size.
func watchRefusals(core coreclient.CoreV1Interface, collect refusalSink) *toolscache.Reflector {
	events := toolscache.NewListWatchFromClient(core.RESTClient(), "events", "", fields.OneTermEqualSelector("reportingComponent", tracing.RefusalReporter))
	return toolscache.NewNamedReflector("refusals", events, &corev1.Event{}, collect, 0)
}

// refusalSink is a Reflector's store that only passes Events on.
type refusalSink func(rebuilding bool, derive func(*spans.Change))

func (collect refusalSink) take(rebuilding bool, event *corev1.Event) {
	collect(rebuilding, func(change *spans.Change) { change.Refusal(event) })
}

func (collect refusalSink) Add(event any) error { //nolint:forbidigo // client-go's signature
	collect.take(false, event.(*corev1.Event))
	return nil
}

func (collect refusalSink) Replace(events []any, _ string) error { //nolint:forbidigo // client-go's signature
	for _, event := range events {
		collect.take(true, event.(*corev1.Event))
	}
	return nil
}

func (refusalSink) Update(any) error { return nil } //nolint:forbidigo // client-go's signature
func (refusalSink) Delete(any) error { return nil } //nolint:forbidigo // client-go's signature
func (refusalSink) Resync() error    { return nil }
