package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/test/sandbox/process"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

const prometheusConfig = `
global: {scrape_interval: 1s, scrape_timeout: 1s, evaluation_interval: 1s}
scrape_configs:
  - job_name: sidecars
    metrics_path: /stats/prometheus
    proxy_url: http://%s
    http_sd_configs: [{url: %q, refresh_interval: 1s}]
`

// ScrapeAnnotation on a pod becomes a label of its series. Prometheus picks the moment in each second at
// which it scrapes a pod by a hash of those labels.
const ScrapeAnnotation = "sandbox.usc.io/scrape"

// Prometheus runs the `prometheus` on PATH, which scrapes the namespace's sidecars every second, and returns its URL.
// More lines for its configuration come right after that job.
func (e *Env) Prometheus(more ...string) string {
	e.T.Helper()
	program, err := exec.LookPath("prometheus")
	e.Must(err)
	addr, err := process.FreeAddr()
	e.Must(err)
	files := filepath.Join(e.Dir, "state", e.Name("prometheus"))
	discovery := httptest.NewServer(http.HandlerFunc(e.serveTargets))
	e.T.Cleanup(discovery.Close)
	config := fmt.Sprintf(prometheusConfig, e.Proxy, discovery.URL) + strings.Join(more, "\n")
	e.Must(os.WriteFile(files+".yaml", []byte(config), 0o600))
	running, err := e.Run(process.Spec{Name: "prometheus", Instance: e.Namespace, Path: program, Args: []string{
		"--config.file=" + files + ".yaml", "--storage.tsdb.path=" + files, "--web.listen-address=" + addr, "--enable-feature=exemplar-storage",
	}})
	e.Must(err)
	e.T.Cleanup(func() { running.Stop(0) })
	e.Eventually("Prometheus is ready", func() error {
		_, err := Fetch(e.T.Context(), "http://"+addr+"/-/ready", "")
		return err
	})
	return "http://" + addr
}

// serveTargets lists the namespace's sidecars, as Debian builds Prometheus without Kubernetes discovery.
func (e *Env) serveTargets(w http.ResponseWriter, r *http.Request) {
	pods, err := e.Clientset.CoreV1().Pods(e.Namespace).List(r.Context(), metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	groups := []group{}
	for _, pod := range pods.Items {
		if pod.Status.PodIP != "" {
			groups = append(groups, group{[]string{fmt.Sprint(pod.Status.PodIP, ":", workload.SidecarStatsPort)}, map[string]string{
				"namespace": pod.Namespace, "pod": pod.Name, "scrape": pod.Annotations[ScrapeAnnotation],
			}})
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(groups) // Prometheus asks again.
}
