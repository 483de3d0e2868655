package cli

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// runAgainst runs a command line with a kubeconfig whose only cluster is server.
func runAgainst(t *testing.T, server, line string) (output string, code int) {
	t.Helper()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	content := "{kind: Config, apiVersion: v1, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '" + server + "'}}]}"
	if err := os.WriteFile(kubeconfig, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	var all bytes.Buffer
	code = Run(t.Context(), append(strings.Fields(line), "--kubeconfig", kubeconfig), genericiooptions.IOStreams{In: &bytes.Buffer{}, Out: &all, ErrOut: &all})
	return all.String(), code
}

func TestMistakesGetTheirCauseAndTheNextStep(t *testing.T) {
	empty := httptest.NewServer(http.NotFoundHandler())
	defer empty.Close()
	for line, want := range map[string]string{
		"status":                      "doesn't serve USC's API",
		"status pay":                  "kubectl usc doctor --kubeconfig=",
		"status shop/pay":             "The namespace goes in -n",
		"status pay -A":               "use -n",
		"status --wait":               "needs the name",
		"status pay --timeout=1s":     "needs --wait",
		"status -o wide":              "json and yaml",
		"abort":                       "the usage is: kubectl usc abort",
		"abort pod/pay":               "grayrelease/NAME",
		"drain a b --percent=0":       "from 1 to 100",
		"drain a b --percent=half":    "from 1 to 100",
		"route pay --header x":        "not NAME=VALUE",
		"plan":                        "give -f",
		"plan -f -":                   "no objects",
		"plan -f /no/such/file.yml":   "does not exist",
		"status --as=a --as-group=$b": "--as=a --as-group='$b'",
		"statsu":                      "status",
	} {
		if output, code := runAgainst(t, empty.URL, line); code != exitError || !strings.Contains(output, want) {
			t.Errorf("%s: exit code %d, and no %q in: %s", line, code, want, output)
		}
	}
}

func TestPlanSkipsOtherKindsButNotAMisspeltOne(t *testing.T) {
	empty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer empty.Close()
	for head, skipped := range map[string]bool{
		"apiVersion: v1, kind: ConfigMap":                       true,
		"apiVersion: serving.knative.dev/v1, kind: Service":     true,
		"apiVersion: usc.io/v1alpha1, kind: GrayRelease":        true,
		"apiVersion: usc.io/v1alpha1, kind: SchedulingContexts": false,
		"apiVersion: usc.io/v1, kind: SchedulingContext":        false,
		"apiVersion: v1alpha1, kind: SchedulingContext":         false,
		"apiVersion: scheduling.usc.io/v1alpha1, kind: UnitMap": false,
		"apiVersion: apps/v1, kind: deployment":                 false,
		"apiVersion: apps/v1, kind: Deploymnet":                 false,
		"apiVersion: v1, kind: Deployment":                      false,
		"apiVersion: extensions/v1beta1, kind: Deployment":      false,
	} {
		file := filepath.Join(t.TempDir(), "pay.yaml")
		if err := os.WriteFile(file, []byte("metadata: {name: pay}\n"+strings.ReplaceAll(head, ", ", "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		output, code := runAgainst(t, empty.URL, "plan -f "+file)
		if (code == 0) != skipped || strings.Contains(output, "there is no kind") == skipped {
			t.Errorf("%s: exit code %d: %s", head, code, output)
		}
	}
}

func TestAnUnreachableClusterIsNamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := "http://" + listener.Addr().String()
	_ = listener.Close()
	for _, line := range []string{"explain", "status pay --wait", "doctor", "abort pay", "trace"} {
		if output, code := runAgainst(t, server, line); code != exitError || !strings.Contains(output, "can't reach the cluster at "+server) {
			t.Errorf("%s: exit code %d: %s", line, code, output)
		}
	}
}

func TestDoctorGivesAFixForEachPartOfAClusterWithoutUSC(t *testing.T) {
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/version":
			_, _ = w.Write([]byte(`{"gitVersion":"v1.30.2"}`))
		case "/apis/apps/v1/deployments":
			_, _ = w.Write([]byte(`{"kind":"DeploymentList","apiVersion":"apps/v1"}`))
		default:
			http.NotFound(w, r)
		}
	}))
	defer bare.Close()
	output, code := runAgainst(t, bare.URL, "doctor -o json")
	var results items[checkup]
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&results); err != nil || code != exitBad {
		t.Fatalf("exit code %d, %v: %s", code, err, output)
	}
	for _, c := range results.Items[:6] {
		if c.Fix == nil || (c.Health == broken) == (c.Name == "Mesh") {
			t.Errorf("got %+v", c)
		}
	}
}

func TestUsersTextCannotSteerTheTerminal(t *testing.T) {
	p := &printer{color: true}
	p.table([]row{{red("%s", "a\x1b[2J\u009b1m\u202e\r\nb"), plain("c")}})
	if got, want := p.take(), "\x1b[31m"+`a\u001b[2J\u009b1m\u202e\u000d b`+"\x1b[0m  c\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnOrderFailsOnAStepThatWasNotRead(t *testing.T) {
	for _, o := range orders {
		read := &v1alpha1.GrayRelease{
			Spec:   v1alpha1.GrayReleaseSpec{Deployment: "pay"},
			Status: v1alpha1.GrayReleaseStatus{Phase: v1alpha1.PhaseProgressing, Stage: v1alpha1.StageObserving, Step: 1},
		}
		if read.Generation = 1; o.verb == "resume" {
			read.Spec.Action = v1alpha1.ActionPause
		}
		operations, err := o.operations(read, nil, 0)
		if err != nil {
			t.Fatalf("%s: %v", o.verb, err)
		}
		body, _ := json.Marshal(operations)
		patch, _ := jsonpatch.DecodePatch(body)
		for step := range int32(2) {
			stored := read.DeepCopy()
			stored.Status.Step += step
			object, _ := json.Marshal(stored)
			stops := o.verb == "abort" || o.verb == "retry" || o.verb == "undo"
			if _, err := patch.Apply(object); (err == nil) != (step == 0 || stops) {
				t.Errorf("%s at step %d: %v", o.verb, stored.Status.Step, err)
			}
		}
	}
}
