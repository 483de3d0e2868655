package sandbox

import (
	"context"
	"os"

	"k8s.io/client-go/informers"

	"github.com/usc-scheduler/usc/test/sandbox/kubelet"
	"github.com/usc-scheduler/usc/test/sandbox/machine"
)

// InstallTopologyCRD creates the NodeResourceTopology CRD, as an exporter's chart would.
func (s *Sandbox) InstallTopologyCRD(ctx context.Context) error {
	crd, err := os.ReadFile(s.Bin("topology-crd.yaml"))
	if err != nil {
		return err
	}
	return s.create(ctx, string(crd))
}

// startMachines gives annotated nodes their topology manager, and returns all of a node's admitters.
func (s *Sandbox) startMachines(ctx context.Context, factory informers.SharedInformerFactory) ([]kubelet.Admitter, error) {
	if err := s.InstallTopologyCRD(ctx); err != nil || s.options.Bare {
		return s.options.Admitters, err
	}
	fleet, err := machine.NewFleet(s.Clientset, factory)
	if err != nil {
		return nil, err
	}
	s.background.Go(func() { fleet.Run(s.ctx, s.log) })
	return append([]kubelet.Admitter{fleet.Admit}, s.options.Admitters...), nil
}
