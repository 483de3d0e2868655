package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/usc-scheduler/usc/internal/edge/link"
	"github.com/usc-scheduler/usc/internal/edge/rules"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// Limits of the local API, which bound the process's memory.
const (
	maxBodyBytes  = 4 << 20
	maxConcurrent = 8
	maxNameBytes  = 253
	maxPeriods    = 100
)

// NodesRequest asks which of some nodes a pod may run on.
type NodesRequest struct {
	Pod   Pod    `json:"pod"`
	Nodes []Node `json:"nodes"`
}

// Status is the site's view of itself.
type Status struct {
	Site     string      `json:"site"`
	Link     link.Status `json:"link"`
	Contexts int         `json:"contexts"`
	Rules    Basis       `json:"rules"`
}

// Period is one version of a context, and when the site decided by it.
type Period struct {
	Since   time.Time     `json:"since"`
	Until   time.Time     `json:"until,omitzero"`
	Context *wire.Context `json:"context"`
}

type failure struct {
	Error string `json:"error"`
	Rules *Basis `json:"rules,omitempty"`
}

// Handler serves the scheduler's extender and the local API.
func (s *Site) Handler() http.Handler {
	const context = "/v1/contexts/{namespace}/{name}"
	// The scheduler has turns of its own, so that the local API's callers can't hold it up.
	scheduler, others := make(turns, maxConcurrent), make(turns, maxConcurrent)
	mux := http.NewServeMux()
	mux.Handle("POST /extender/filter", scheduler.limit(extend(s.filter)))
	mux.Handle("POST /extender/prioritize", scheduler.limit(extend(s.prioritize)))
	mux.Handle("POST /extender/preempt", scheduler.limit(extend(s.preempt)))
	mux.Handle("POST "+context+"/nodes", others.limit(s.serveNodes))
	mux.HandleFunc("GET "+context+"/unit", s.serveUnit)
	mux.Handle("GET "+context+"/history", others.limit(s.serveHistory))
	mux.HandleFunc("GET /v1/status", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, s.status()) })
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	return mux
}

type turns chan struct{}

func (t turns) limit(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case t <- struct{}{}:
			defer func() { <-t }()
			handle(w, r)
		case <-time.After(time.Second):
			answer(w, http.StatusTooManyRequests, failure{Error: fmt.Sprintf("%d requests are being served, which is the limit", cap(t))})
		}
	}
}

func extend[Args any, Result any](verb func(context.Context, *Args) (Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		args := new(Args)
		if !decode(w, r, args, false) {
			return
		}
		if result, err := verb(r.Context(), args); err != nil {
			answer(w, http.StatusBadRequest, failure{Error: err.Error()})
		} else {
			answer(w, http.StatusOK, result)
		}
	}
}

// decode answers a bad request itself.
func decode[T any](w http.ResponseWriter, r *http.Request, into *T, strict bool) bool {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(into)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		answer(w, http.StatusRequestEntityTooLarge, failure{Error: fmt.Sprintf("the body may have at most %d bytes", maxBodyBytes)})
	} else if err != nil {
		answer(w, http.StatusBadRequest, failure{Error: "the body: " + err.Error()})
	}
	return err == nil
}

func answer[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
}

// checkNames bounds what a decision keeps.
func checkNames(namespace, name string, pod Pod) error {
	for field, value := range map[string]string{"the namespace": namespace, "the context's name": name, "the pod's name": pod.Name} {
		if len(value) > maxNameBytes || !utf8.ValidString(value) {
			return fmt.Errorf("%s must be text of at most %d bytes", field, maxNameBytes)
		}
	}
	return nil
}

func (r *NodesRequest) check() error {
	seen := map[string]bool{"": true}
	for i, node := range r.Nodes {
		if seen[node.Name] {
			return fmt.Errorf("nodes[%d].name: each node needs a name of its own", i)
		}
		seen[node.Name] = true
	}
	return nil
}

func (s *Site) serveNodes(w http.ResponseWriter, r *http.Request) {
	namespace, name, request := r.PathValue("namespace"), r.PathValue("name"), &NodesRequest{}
	if !decode(w, r, request, true) {
		return
	}
	if err := errors.Join(checkNames(namespace, name, request.Pod), request.check()); err != nil {
		answer(w, http.StatusBadRequest, failure{Error: err.Error()})
		return
	}
	answer(w, http.StatusOK, s.Place(namespace, name, request.Pod, request.Nodes))
}

func (s *Site) serveUnit(w http.ResponseWriter, r *http.Request) {
	// Query leaves out a pair that is badly escaped, and without its key a user would get the default unit.
	keys := r.URL.Query()["key"]
	if len(keys) != 1 {
		answer(w, http.StatusBadRequest, failure{Error: "key: give it once, URL-encoded; leave it empty for a request without one"})
		return
	}
	assignment, err := s.Assign(r.PathValue("namespace"), r.PathValue("name"), keys[0])
	if err != nil {
		answer(w, http.StatusNotFound, failure{Error: err.Error(), Rules: &assignment.Rules})
		return
	}
	answer(w, http.StatusOK, assignment)
}

func (s *Site) serveHistory(w http.ResponseWriter, r *http.Request) {
	stored, err := s.Cache.History(rules.Key(r.PathValue("namespace"), r.PathValue("name")), maxPeriods)
	if err != nil {
		answer(w, http.StatusInternalServerError, failure{Error: err.Error()})
		return
	}
	periods := []Period{}
	for _, period := range stored {
		context, _ := period.Encoded.Decode() // A damaged version shows as null.
		periods = append(periods, Period{period.Since, period.Until, context})
	}
	answer(w, http.StatusOK, periods)
}

func (s *Site) status() Status {
	current := s.Cache.Rules()
	return Status{Site: s.Name, Link: s.Link(), Contexts: len(current.Contexts), Rules: s.basis(current)}
}

// These few lines are not worth the memory of the Prometheus client.
const metrics = `# HELP usc_slim_online Whether the site is connected and has caught up.
# TYPE usc_slim_online gauge
usc_slim_online %d
# HELP usc_slim_rules_age_seconds How long ago the centre last confirmed the rules.
# TYPE usc_slim_rules_age_seconds gauge
usc_slim_rules_age_seconds %g
# HELP usc_slim_contexts The contexts that the site has.
# TYPE usc_slim_contexts gauge
usc_slim_contexts %d
# HELP usc_slim_decisions_total Answers given, by their kind.
# TYPE usc_slim_decisions_total counter
usc_slim_decisions_total{kind="placed"} %d
usc_slim_decisions_total{kind="waiting"} %d
usc_slim_decisions_total{kind="unit"} %d
`

func (s *Site) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	status, online, age := s.status(), 0, math.Inf(1)
	if status.Link.Online {
		online = 1
	}
	if status.Rules.AgeSeconds != nil {
		age = *status.Rules.AgeSeconds
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	fmt.Fprintf(w, metrics, online, age, status.Contexts, s.placed.Load(), s.waiting.Load(), s.lookups.Load())
	writeGoLatency(w)
}
