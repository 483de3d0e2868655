package harness

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/usc-scheduler/usc/test/sandbox/process"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

const prometheusConfig = `
global: {scrape_interval: 1s, scrape_timeout: 1s}
scrape_configs:
  - job_name: sidecars
    metrics_path: /stats/prometheus
    proxy_url: http://%s
    kubernetes_sd_configs: [{role: pod, kubeconfig_file: %q, namespaces: {names: [%s]}}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_ip], regex: (.+), action: keep}
      - {source_labels: [__meta_kubernetes_pod_ip], target_label: __address__, replacement: "$1:%d"}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
`

// Prometheus runs the `prometheus` on PATH, which scrapes the namespace's sidecars every second, and returns its URL.
func (e *Env) Prometheus() string {
	e.T.Helper()
	program, err := exec.LookPath("prometheus")
	e.Must(err)
	addr, err := process.FreeAddr()
	e.Must(err)
	files := filepath.Join(e.Dir, "state", e.Name("prometheus"))
	config := fmt.Sprintf(prometheusConfig, e.Proxy, e.Kubeconfig, e.Namespace, workload.SidecarStatsPort)
	e.Must(os.WriteFile(files+".yaml", []byte(config), 0o600))
	running, err := e.Run(process.Spec{Name: "prometheus", Instance: e.Namespace, Path: program, Args: []string{
		"--config.file=" + files + ".yaml", "--storage.tsdb.path=" + files, "--web.listen-address=" + addr,
	}})
	e.Must(err)
	e.T.Cleanup(func() { running.Stop(0) })
	e.Eventually("Prometheus is ready", func() error {
		response, err := http.Get("http://" + addr + "/-/ready")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return Equal(response.StatusCode, http.StatusOK)
	})
	return "http://" + addr
}
