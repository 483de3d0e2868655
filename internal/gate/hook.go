package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=get

const (
	callTimeout = 30 * time.Second
	callEvery   = 2 * time.Second
	// maxQuote is how much of a refusal is quoted.
	maxQuote = 200
)

// Call is the body that a hook gets.
type Call struct {
	Namespace string `json:"namespace"`
	Context   string `json:"context"`
	Release   string `json:"release"`
	Version   string `json:"version,omitempty"`
	Step      int32  `json:"step"`
	TraceID   string `json:"traceId"`
}

// callHook returns the last answer, and starts another call if one is due. A run has one in flight at most.
func (r *Runner) callHook(ctx context.Context, request Request, run *run) (Result, error) {
	r.mu.Lock()
	last := cmp.Or(run.hook, pending("Service %s has not answered", request.Gate.HTTP.Service))
	due := last.State == Pending && !run.calling && !time.Now().Before(run.nextCall)
	r.mu.Unlock()
	if !due {
		return last, nil
	}

	hook, service := request.Gate.HTTP, &corev1.Service{}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: request.Release.Namespace, Name: hook.Service}, service); apierrors.IsNotFound(err) {
		return pending("Service %s doesn't exist", hook.Service), nil
	} else if err != nil {
		return Result{}, fmt.Errorf("reading the gate's Service: %w", err)
	}
	if why := unfit(service, hook.Port); why != "" {
		return pending("Service %s is not called, as it %s", hook.Service, why), nil
	}
	// The call outlives this reconcile, up to callTimeout.
	call, err := newCall(context.WithoutCancel(ctx), request, service)
	if err != nil {
		return Result{}, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	run.calling = true
	go func(name string) {
		result := r.send(call, name)
		r.mu.Lock()
		defer r.mu.Unlock()
		run.hook, run.calling, run.nextCall = result, false, time.Now().Add(callEvery)
	}(hook.Service)
	return last, nil
}

// unfit says why a Service may not be called. Only a selector keeps a call within the namespace's own pods.
func unfit(service *corev1.Service, port int32) string {
	switch spec := service.Spec; {
	case spec.Type == corev1.ServiceTypeExternalName:
		return "is an ExternalName"
	case len(spec.Selector) == 0:
		return "has no selector"
	case net.ParseIP(spec.ClusterIP) == nil:
		return "has no cluster IP"
	case !slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port }):
		return fmt.Sprintf("has no port %d", port)
	}
	return ""
}

func newCall(ctx context.Context, request Request, service *corev1.Service) (*http.Request, error) {
	release, hook := request.Release, request.Gate.HTTP
	body, err := json.Marshal(Call{
		Namespace: release.Namespace, Context: release.Spec.Context, Release: release.Name,
		Version: request.Version, Step: request.Step, TraceID: request.TraceID,
	})
	if err != nil {
		return nil, err
	}
	// By address, so that the call goes to the very Service that was checked.
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(hook.Port))), Path: cmp.Or(hook.Path, "/")}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	call.Header.Set("Content-Type", "application/json")
	call.Header.Set("Idempotency-Key", request.id())
	return call, nil
}

func (r *Runner) send(call *http.Request, service string) Result {
	response, err := r.http.Do(call)
	if err != nil {
		return pending("Service %s can't be reached: %v", service, errors.Unwrap(err))
	}
	defer response.Body.Close()
	code := response.StatusCode
	answer := fmt.Sprintf("Service %s answered %d %s", service, code, http.StatusText(code))
	switch {
	case code == http.StatusOK || code == http.StatusNoContent:
		return passed("%s", answer)
	case code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests:
		quote, _ := io.ReadAll(io.LimitReader(response.Body, maxQuote)) // Whatever arrived will do.
		return failed("%s: %q", answer, bytes.TrimSpace(quote))
	}
	return pending("%s", answer)
}
