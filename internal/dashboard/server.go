// Package dashboard serves the built-in dashboard from the informer cache, to each user within their RBAC rights.
package dashboard

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/tracestore"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups=topology.node.k8s.io,resources=noderesourcetopologies,verbs=list;watch
// +kubebuilder:rbac:groups=usc.io,resources=edgesites,verbs=list;watch

//go:embed web
var web embed.FS

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	maxQueryBytes = 1024
	drawTimeout   = 20 * time.Second
)

// Config is what a Server reads.
type Config struct {
	// Cache has the indexes of package lookup.
	Cache  client.Reader
	Traces *tracestore.Store
	// Review fills in a review's status.
	Review  func(context.Context, *authorizationv1.SubjectAccessReview) error
	Tickets *Tickets
	Aliases constraint.Aliases
	GPU     corev1.ResourceName
}

// Server is the dashboard's pages and API. All that it does is read.
type Server struct {
	Config
	files   http.Handler
	answers *cache.LRUExpireCache
	limits  *limits
	changes broadcast
}

// New returns a Server. Call Changed whenever the cache changes.
func New(config Config) *Server {
	files, _ := fs.Sub(web, "web") // The name is valid.
	return &Server{
		Config: config, files: http.FileServerFS(files), limits: newLimits(),
		answers: cache.NewLRUExpireCacheWithClock(maxAnswers, config.Tickets.Clock),
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	if err := s.serve(w, r); err != nil {
		access.Refuse(w, statusOf(err))
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		return refusal(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "The dashboard is read-only.")
	}
	who, err := s.Tickets.check(r.Context(), r.Header)
	if err != nil {
		return err
	}
	name, isAPI := strings.CutPrefix(r.URL.Path, "/api/")
	switch {
	case !isAPI:
		s.files.ServeHTTP(w, r)
		return nil
	case views[name] == nil:
		return refusal(http.StatusNotFound, metav1.StatusReasonNotFound, "The dashboard has no such view.")
	case len(r.URL.RawQuery) > maxQueryBytes:
		return refusal(http.StatusBadRequest, metav1.StatusReasonBadRequest, "A query may have at most %d bytes.", maxQueryBytes)
	}
	leave, err := s.limits.enter(who.User.Username)
	if err != nil {
		return err
	}
	defer leave()

	reader, query := s.readerFor(who.User), r.URL.Query()
	draw := func() ([]byte, error) {
		ctx, cancel := context.WithTimeout(r.Context(), drawTimeout)
		defer cancel()
		done, err := s.limits.work(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
		return views[name](reader, ctx, query)
	}
	if r.Header.Get("Accept") == eventStream {
		s.stream(r.Context(), w, who, draw)
		return nil
	}
	body, err := draw()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = send(w, body) // The caller has gone.
	return nil
}

func statusOf(err error) metav1.Status {
	// Only the dashboard's own refusals keep their code: a wrapped one is about USC's rights, not the user's.
	if own := new(apierrors.StatusError); errors.As(err, &own) && errors.Unwrap(err) == nil {
		return own.ErrStatus
	}
	return apierrors.NewServiceUnavailable(err.Error()).ErrStatus
}
