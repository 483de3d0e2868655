package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

const istioNamespace = `
apiVersion: v1
kind: Namespace
metadata: {name: istio-system}
`

func (s *Sandbox) startIstiod(ctx context.Context) error {
	if err := errors.Join(s.create(ctx, istioNamespace), s.InstallMeshCRDs(ctx)); err != nil {
		return err
	}
	addrs, err := freeAddrs("xds", "http", "metrics")
	if err != nil {
		return err
	}
	s.Mesh = load.Mesh{XDS: addrs["xds"], Dial: s.Network.Dial}
	_, err = s.Run(process.Spec{
		Name: Istiod, Addrs: addrs,
		Args: []string{
			"discovery", "--kubeconfig=" + s.Kubeconfig, "--kubernetesApiQPS=500", "--shutdownDuration=1s",
			"--grpcAddr=" + addrs["xds"], "--httpAddr=" + addrs["http"], "--monitoringAddr=" + addrs["metrics"],
			"--secureGRPCAddr=", "--httpsAddr=", "--ctrlz_port=0",
		},
		Env: []string{
			"POD_NAMESPACE=istio-system", "CLOUD_PLATFORM=none", "ENABLE_LEADER_ELECTION=false",
			"INJECTION_WEBHOOK_CONFIG_NAME=", "VALIDATION_WEBHOOK_CONFIG_NAME=",
		},
	})
	return err
}

func (s *Sandbox) waitForIstiod(ctx context.Context) error {
	if s.options.NoMesh {
		return nil
	}
	url := "http://" + s.Component(Istiod).Addrs("http")[0] + "/ready"
	return s.waitFor(ctx, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("istiod is not ready: %s", response.Status)
		}
		return nil
	}, Istiod)
}
