package admission

import (
	"cmp"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	// A namespace gets refusalBurst Events at once, and then one in refusalGap.
	refusalBurst, refusalGap = 25, 10 * time.Second
	// refusalMemory is how long the same refusal gets no other Event. It is well within an Event's life.
	refusalMemory = 10 * time.Minute
	remembered    = 4096
)

// refusalLog leaves an Event on the context, from which every replica learns of a pod that never
// comes to exist. It is limited, as USC writes these with its own rights for whoever sends a pod.
type refusalLog struct {
	events events.EventRecorder

	mu                 sync.Mutex
	recorded, limiters *cache.LRUExpireCache
}

func newRefusalLog(recorder events.EventRecorder) *refusalLog {
	return &refusalLog{events: recorder, recorded: cache.NewLRUExpireCache(remembered), limiters: cache.NewLRUExpireCache(remembered)}
}

// record leaves out a ReplicaSet's pods, as it keeps its own record.
func (l *refusalLog) record(request admission.Request, key client.ObjectKey, pod *corev1.Pod, trace tracing.Parent, cause error) {
	refused := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: key.Namespace, Name: cmp.Or(pod.Name, pod.GenerateName)}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		refused.APIVersion, refused.Kind, refused.Name = owner.APIVersion, owner.Kind, owner.Name
	}
	// The API server validates a pod only after this, so its names may have any length.
	longest := max(len(key.Namespace), len(key.Name), len(refused.APIVersion), len(refused.Kind), len(refused.Name))
	if refused.Kind == "ReplicaSet" || ptr.Deref(request.DryRun, false) || longest > validation.DNS1123SubdomainMaxLength {
		return
	}
	message := trace.Cite(tracing.Shorten(cause.Error(), 950))
	if l.allow(key.Namespace, tracing.Derive(key.Namespace, refused.Name, message)) {
		sc := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SchedulingContext", Namespace: key.Namespace, Name: key.Name}
		l.events.Eventf(sc, refused, corev1.EventTypeWarning, "PodRefused", string(trace), "%s", message)
	}
}

// allow doesn't count a controller's retries against its namespace.
func (l *refusalLog) allow(namespace string, digest tracing.Parent) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, repeated := l.recorded.Get(digest); repeated {
		return false
	}
	limiter, known := l.limiters.Get(namespace)
	if !known {
		limiter = rate.NewLimiter(rate.Every(refusalGap), refusalBurst)
	}
	l.limiters.Add(namespace, limiter, refusalBurst*refusalGap)
	if !limiter.(*rate.Limiter).Allow() {
		return false
	}
	l.recorded.Add(digest, nil, refusalMemory)
	return true
}
