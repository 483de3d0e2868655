// Command usc-topology publishes each NUMA zone's PCIe bandwidth on the Node that it runs on.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/httpserve"
	"github.com/usc-scheduler/usc/internal/pcie"
	"github.com/usc-scheduler/usc/internal/profiling"
	"github.com/usc-scheduler/usc/internal/version"
)

var classPrefix = regexp.MustCompile(`^([0-9a-f]{2}){1,3}$`)

type publisher struct {
	node, sysfs  string
	classes      []string
	interval     time.Duration
	pprofAddress *string
	nodes        corev1client.NodeInterface
	metrics      string
}

func main() {
	var p publisher
	pflag.StringVar(&p.node, "node", "", "The name of this machine's Node.")
	pflag.StringVar(&p.sysfs, "sysfs", "/sys", "Where sysfs is mounted.")
	pflag.StringSliceVar(&p.classes, "classes", []string{"03", "0b40", "12"}, "The PCI classes to count, by their first hex digits. The default is GPUs and other accelerators.")
	pflag.DurationVar(&p.interval, "interval", time.Minute, "How often to look for changes.")
	p.pprofAddress = profiling.Flag(pflag.CommandLine)
	pflag.StringVar(&p.metrics, "metrics-bind-address", "", "Where to serve the Go runtime's metrics, if anywhere.")
	version.Flag(pflag.CommandLine, "usc-topology")
	pflag.Parse()
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	if err := p.run(signals.SetupSignalHandler()); err != nil {
		slog.Error("Stopped", "error", err)
		os.Exit(1)
	}
}

func (p *publisher) run(ctx context.Context) error {
	if err := errors.Join(p.validate(), profiling.Start(ctx, *p.pprofAddress)); err != nil {
		return err
	}
	if err := httpserve.Start(ctx, p.metrics, goMetrics()); err != nil {
		return fmt.Errorf("--metrics-bind-address: %w", err)
	}
	cluster, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	cluster.Timeout = 30 * time.Second
	core, err := corev1client.NewForConfig(cluster)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	p.nodes = core.Nodes()
	// A first failure shows as a crash. Later ones only leave the last value in place.
	if err := p.publish(ctx); err != nil {
		return err
	}
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if err := p.publish(ctx); err != nil && ctx.Err() == nil {
			slog.Error("Will try again", "error", err)
		}
	}, p.interval, 0.1, true)
	return nil
}

func (p *publisher) validate() error {
	if p.node == "" {
		return errors.New("--node: is required")
	}
	if p.interval < time.Second {
		return errors.New("--interval: must be at least 1s")
	}
	for _, class := range p.classes {
		if !classPrefix.MatchString(class) {
			return fmt.Errorf("--classes: %q is not 2, 4 or 6 lower-case hex digits, such as 0302", class)
		}
	}
	return nil
}

// publish writes the annotation if it differs, and removes it from a machine without such devices.
func (p *publisher) publish(ctx context.Context) error {
	survey, err := pcie.Read(p.sysfs, p.classes)
	if err != nil {
		return err
	}
	node, err := p.nodes.Get(ctx, p.node, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the Node: %w", err)
	}
	if len(survey.LeftOut) > 0 && node.Annotations[v1alpha1.AnnotationPCIeBandwidth] == "" {
		slog.Warn("Left out devices whose NUMA zone or link is unknown; declare the bandwidth in "+v1alpha1.AnnotationPCIeBandwidth, "devices", survey.LeftOut)
	}
	found := survey.Bandwidth.String()
	if node.Annotations[v1alpha1.AnnotationPCIeDetected] == found {
		return nil
	}
	value := &found
	if found == "" {
		value = nil
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": {v1alpha1.AnnotationPCIeDetected: value}}})
	if err == nil {
		_, err = p.nodes.Patch(ctx, p.node, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("annotating the Node: %w", err)
	}
	slog.Info("Published the PCIe bandwidth", "node", p.node, "bandwidth", found)
	return nil
}
