package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// asUser is a user who has no rights but those that a test gives.
func asUser(e *harness.Env, user string) *rest.Config {
	config := rest.CopyConfig(e.Config)
	config.Impersonate.UserName = user
	return config
}

// teamMember is a user who may read the test's namespace, and nothing else.
func teamMember(e *harness.Env) *rest.Config {
	user := e.Name("ana")
	e.Kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,schedulingcontexts.usc.io,grayreleases.usc.io")
	e.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user="+user)
	e.Eventually("the API server knows the role", func() error {
		_, err := e.TryKubectl("get", "usc", "--as="+user)
		return err
	})
	return asUser(e, user)
}

func dashboardOf(e *harness.Env, config *rest.Config) *access.Client {
	c, err := access.NewClient(config)
	e.Must(err)
	return c
}

func placedContext(e *harness.Env) {
	e.Node("a")
	e.Apply(`{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: pay}}`)
	e.Deploy("pay", 1, harness.InContext("pay"))
	e.WaitRolledOut("pay")
}

func TestDashboardShowsAUserOnlyWhatTheirRolesLetThemRead(t *testing.T) {
	e := parallel(t)
	other := harness.New(t, e.Sandbox)
	placedContext(e)
	placedContext(other)
	admin, ana := dashboardOf(e, e.Config), dashboardOf(e, teamMember(e))
	page := func(namespace string) url.Values { return url.Values{"namespace": {namespace}, "name": {"pay"}} }

	var theirs dashboard.Context
	e.Eventually("the admin sees the other team's pod and its trace", func() (err error) {
		if theirs, err = access.Get[dashboard.Context](t.Context(), admin, "context", page(other.Namespace)); err != nil || theirs.Placement.Ready != 1 {
			return cmp.Or(err, fmt.Errorf("%+v", theirs.Placement))
		}
		_, err = admin.Trace(t.Context(), theirs.Placement.Nodes[0].Pods[0].TraceID)
		return err
	})
	if _, err := ana.Trace(t.Context(), theirs.Placement.Nodes[0].Pods[0].TraceID); !apierrors.IsNotFound(err) {
		t.Errorf("the user asks for the other team's trace: got %v, want it not found", err)
	}
	e.Eventually("the user sees their own context, without its nodes' details", func() error {
		own, err := access.Get[dashboard.Context](t.Context(), ana, "context", page(e.Namespace))
		return cmp.Or(err, harness.Equal(own.Placement.Ready, 1), harness.Equal(len(own.Traces) > 0, true), harness.Equal(fmt.Sprint(own.Denied), "map[nodes:list nodes]"))
	})
	overview, err := access.Get[dashboard.Overview](t.Context(), ana, "overview", nil)
	e.Must(err)
	if !overview.Limited || overview.Contexts != 1 || overview.Rows[0].Namespace != e.Namespace {
		t.Errorf("the user's overview is %+v, want their one context", overview)
	}
	for view, query := range map[string]url.Values{"context": page(other.Namespace), "units": nil, "pools": nil, "sites": nil} {
		if _, err := access.Get[struct{}](t.Context(), ana, view, query); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "needs the right to") {
			t.Errorf("%s: got %v, want a refusal that names the right", view, err)
		}
	}
	pools, err := access.Get[dashboard.Pools](t.Context(), admin, "pools", nil)
	if e.Must(err); len(pools.Pools) == 0 {
		t.Error("the admin sees no pool, want the built-in ones")
	}

	proxy, err := ana.Listen(t.Context(), 0)
	e.Must(err)
	go func() { _ = proxy.Serve(t.Context()) }()
	if code, body := httpGet(e, http.DefaultClient, proxy.URL(), nil); code != http.StatusOK || !strings.Contains(body, "<title>USC") {
		t.Errorf("the local proxy answers %d: %s", code, body)
	}
}

func TestDashboardTakesOnlyTicketsThatTheAPIServerStoredForTheirUser(t *testing.T) {
	e := parallel(t)
	ana, hash := asUser(e, e.Name("ana")), access.HashSecret("secret")
	_, err := access.Get[dashboard.Session](t.Context(), dashboardOf(e, ana), "session", nil) // It outwaits a restart by an earlier test.
	e.Must(err)
	caller, err := rest.HTTPClientFor(ana)
	e.Must(err)
	asAna, err := client.New(ana, client.Options{Scheme: e.Client.Scheme()})
	e.Must(err)

	// A dry run gives what a reader of webhook configurations can get: a good signature for the admin, which isn't stored.
	admins := &v1alpha1.DashboardTicket{ObjectMeta: metav1.ObjectMeta{Name: "ticket"}, Spec: v1alpha1.DashboardTicketSpec{SecretHash: hash}}
	e.Must(e.Client.Create(t.Context(), admins, client.DryRunAll))
	copied := admins.DeepCopy()
	copied.Finalizers, copied.Annotations = []string{"example.com/keep"}, map[string]string{"ballast": "x"}
	e.Must(asAna.Create(t.Context(), copied))
	var stored v1alpha1.DashboardTicket
	e.Eventually("the copy is stored", func() error { return e.Client.Get(t.Context(), client.ObjectKeyFromObject(copied), &stored) })
	if stored.Name == admins.Name || len(stored.Finalizers)+len(stored.Annotations) > 0 {
		t.Errorf("a copy of another's ticket is stored as %+v, want nothing of it kept", stored.ObjectMeta)
	}

	services := e.Config.Host + "/api/v1/namespaces/" + sandbox.Namespace + "/services/"
	for want, ticket := range map[string]string{
		`{"user":"` + ana.Impersonate.UserName + `"}`: stored.Status.Ticket,
		"hasn't stored":  admins.Status.Ticket,
		"needs a ticket": "",
	} {
		code, body := httpGet(e, caller, services+"https:usc-dashboard:https/proxy/api/session", http.Header{access.HeaderTicket: {ticket}, access.HeaderSecret: {"secret"}})
		if !strings.Contains(body, want) || (code == http.StatusUnauthorized) == strings.Contains(want, "user") {
			t.Errorf("got %d %s, want %q", code, body, want)
		}
	}
	if code, _ := httpGet(e, caller, services+"https:usc-webhook:https/proxy/", nil); code != http.StatusForbidden {
		t.Errorf("USC's other Service answers %d to any user, want 403", code)
	}
}

func httpGet(e *harness.Env, caller *http.Client, address string, header http.Header) (int, string) {
	request, err := http.NewRequestWithContext(e.T.Context(), http.MethodGet, address, nil)
	e.Must(err)
	if header != nil {
		request.Header = header
	}
	response, err := caller.Do(request)
	e.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	e.Must(err)
	return response.StatusCode, string(body)
}
