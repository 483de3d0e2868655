// Package edge runs usc-slim, and a cluster for it to serve, in tests and benchmarks.
package edge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/badlink"
	"github.com/usc-scheduler/usc/internal/edge/site"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// Enabled is the chart value that turns the feed on.
const Enabled = "edge.enabled=true"

// RoundTrip is that of a roadside 4G link.
const RoundTrip = 320 * time.Millisecond

// Agent is a usc-slim process that is granted the contexts of the centre's test namespace.
type Agent struct {
	*process.Process
	Link *badlink.Link
	// Site is the EdgeSite's name.
	Site string

	centre      *harness.Env
	address     string
	credentials string
}

// Grant returns an EdgeSite that gets a namespace's contexts, or only the named ones.
func Grant(name, namespace string, contexts ...string) *v1alpha1.EdgeSite {
	return &v1alpha1.EdgeSite{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.EdgeSiteSpec{Contexts: []v1alpha1.ContextGrant{{Namespace: namespace, Names: contexts}}},
	}
}

// Replicas returns the address of each replica's feed.
func Replicas(centre *harness.Env) []string {
	return centre.Component(sandbox.Controller).Addrs("edge")
}

// NewLink returns a link to a replica's feed that lasts as long as the test.
func NewLink(centre *harness.Env, replica string, roundTrip time.Duration) *badlink.Link {
	link, err := badlink.New(replica, roundTrip)
	centre.Must(err)
	centre.T.Cleanup(link.Close)
	return link
}

// StartAgent creates an EdgeSite, issues its credentials, and runs its agent behind a link to the
// first replica. Later flags win.
func StartAgent(centre *harness.Env, roundTrip time.Duration, flags ...string) *Agent {
	centre.T.Helper()
	a := &Agent{Site: centre.Name("site"), Link: NewLink(centre, Replicas(centre)[0], roundTrip), centre: centre}
	dir := filepath.Join(centre.Dir, "state", a.Site)
	centre.Must(os.MkdirAll(dir, 0o700))
	a.credentials = filepath.Join(dir, "credentials.pem")
	centre.Create(Grant(a.Site, centre.Namespace))
	a.Issue()

	var err error
	a.address, err = process.FreeAddr()
	centre.Must(err)
	for _, flag := range flags {
		if address, found := strings.CutPrefix(flag, "--listen="); found {
			a.address = address
		}
	}
	a.Process, err = centre.Run(process.Spec{Name: "usc-slim", Args: append([]string{
		"--centre=" + a.Link.Addr(), "--credentials=" + a.credentials, "--cache=" + filepath.Join(dir, "cache.db"), "--listen=" + a.address,
	}, flags...)})
	centre.Must(err)
	centre.T.Cleanup(func() { a.Stop(0) })
	a.AwaitOnline(true)
	return a
}

// Issue runs `kubectl usc edge credentials`, and gives the agent the result.
func (a *Agent) Issue(flags ...string) {
	a.centre.T.Helper()
	var file string
	a.centre.Eventually("credentials are issued", func() (err error) {
		file, err = a.centre.TryKubectl(append([]string{"usc", "edge", "credentials", a.Site}, flags...)...)
		return err
	})
	a.centre.Must(os.WriteFile(a.credentials, []byte(file), 0o600))
}

// AwaitOnline waits until the agent answers, and is connected and current or else is not.
func (a *Agent) AwaitOnline(online bool) {
	a.centre.T.Helper()
	a.centre.Eventually(fmt.Sprintf("the agent's being online is %t", online), func() error {
		status, err := a.Status()
		if err == nil && status.Link.Online != online {
			return fmt.Errorf("its status is %+v", status)
		}
		return err
	})
}

// AtCentre reads the EdgeSite's status.
func (a *Agent) AtCentre() v1alpha1.EdgeSiteStatus {
	a.centre.T.Helper()
	object := &v1alpha1.EdgeSite{}
	a.centre.Get(a.Site, object)
	return object.Status
}

// AwaitState waits for the EdgeSite's state.
func (a *Agent) AwaitState(state v1alpha1.SiteState) {
	a.centre.T.Helper()
	a.centre.Eventually("the site is "+string(state), func() error { return harness.Equal(a.AtCentre().State, state) })
}

// Status is the agent's own view.
func (a *Agent) Status() (site.Status, error) { return call[site.Status](a, "/v1/status", nil) }

// Unit asks which unit serves a key.
func (a *Agent) Unit(context, key string) (site.Assignment, error) {
	return call[site.Assignment](a, a.path(context)+"/unit?key="+url.QueryEscape(key), nil)
}

// Place asks which of some nodes a pod may run on.
func (a *Agent) Place(context string, request site.NodesRequest) (site.Placement, error) {
	body, _ := json.Marshal(request) // It is all strings.
	return call[site.Placement](a, a.path(context)+"/nodes", body)
}

// Filter calls the extender as kube-scheduler does.
func (a *Agent) Filter(args extenderv1.ExtenderArgs) (extenderv1.ExtenderFilterResult, error) {
	body, err := json.Marshal(args)
	a.centre.Must(err)
	return call[extenderv1.ExtenderFilterResult](a, "/extender/filter", body)
}

func (a *Agent) path(context string) string {
	return "/v1/contexts/" + a.centre.Namespace + "/" + context
}

func call[T any](a *Agent, path string, body []byte) (answer T, err error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(a.centre.T.Context(), method, "http://"+a.address+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return answer, errors.Join(fmt.Errorf("%s: %s", response.Status, content), err)
	}
	return answer, json.Unmarshal(content, &answer)
}
