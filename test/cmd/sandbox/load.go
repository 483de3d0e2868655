package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

const (
	maxRequests = 10_000_000
	// A Service without ready pods never connects. Its calls are then sent, and fail.
	connectWait = 5 * time.Second
)

type loadFlags struct {
	requests int
	rate     float64
	headers  []string
	json     bool
}

func loadCommand(dir *string) *cobra.Command {
	var flags loadFlags
	cmd := &cobra.Command{
		Use:   "load NAMESPACE/SERVICE:PORT",
		Short: "Send gRPC calls through the mesh, and count who answered",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			calls, err := send(cmd.Context(), *dir, args[0], flags)
			if err != nil {
				return err
			}
			if flags.json {
				return json.NewEncoder(os.Stdout).Encode(struct {
					Failed int            `json:"failed"`
					Pods   map[string]int `json:"pods"`
				}{len(calls.Failed()), calls.ByPod()})
			}
			return printCalls(calls)
		},
	}
	cmd.Flags().IntVar(&flags.requests, "requests", 1000, "how many calls to send")
	cmd.Flags().Float64Var(&flags.rate, "rate", 0, "calls a second (default as fast as possible)")
	cmd.Flags().StringArrayVar(&flags.headers, "header", nil, "a header of every call, as KEY=VALUE; can be repeated")
	cmd.Flags().BoolVar(&flags.json, "json", false, `print {"failed": N, "pods": {"POD": N}}`)
	return cmd
}

var headerPattern = regexp.MustCompile(`^([\w.-]+)=([ -~]*)$`)

func (f loadFlags) spec() (load.Spec, error) {
	if f.requests < 1 || f.requests > maxRequests {
		return load.Spec{}, fmt.Errorf("--requests must be from 1 to %d", maxRequests)
	}
	if !(f.rate >= 0 && f.rate <= maxRequests) {
		return load.Spec{}, fmt.Errorf("--rate must be from 0 to %d", maxRequests)
	}
	headers := map[string]string{}
	for _, header := range f.headers {
		parts := headerPattern.FindStringSubmatch(header)
		if parts == nil {
			return load.Spec{}, fmt.Errorf("--header %q is not KEY=VALUE in printable ASCII", header)
		}
		headers[strings.ToLower(parts[1])] = parts[2]
	}
	return load.Spec{Rate: f.rate, Headers: func(int) map[string]string { return headers }}, nil
}

func send(ctx context.Context, dir, targetText string, flags loadFlags) (load.Calls, error) {
	target, err := load.ParseTarget(targetText)
	if err != nil {
		return nil, err
	}
	spec, err := flags.spec()
	if err != nil {
		return nil, err
	}
	cluster, err := sandbox.Attach(dir)
	if err != nil {
		return nil, err
	}
	service, err := cluster.Clientset.CoreV1().Services(target.Namespace).Get(ctx, target.Service, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("in namespace %s: %w", target.Namespace, err)
	}
	if !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == target.Port }) {
		return nil, fmt.Errorf("service %s has no port %d", service.Name, target.Port)
	}
	client, err := cluster.Mesh.Connect(target)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	connecting, cancel := context.WithTimeout(ctx, connectWait)
	defer cancel()
	_ = client.WaitReady(connecting)
	return client.Send(ctx, flags.requests, spec), nil
}

func printCalls(calls load.Calls) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POD\tNODE\tVERSION\tCALLS\tSHARE\tFAILED")
	for _, pod := range slices.Sorted(maps.Keys(calls.ByPod())) {
		own := calls.Where(func(c load.Call) bool { return c.Pod == pod })
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%.1f%%\t%d\n",
			pod, own[0].Node, own[0].Version, len(own), 100*float64(len(own))/float64(len(calls)), len(own.Failed()))
	}
	fmt.Fprintf(table, "\n%d calls, %d failed\n", len(calls), len(calls.Failed()))
	if lost := calls.Lost(); len(lost) > 0 {
		fmt.Fprintf(table, "%d reached no pod or got no answer; the first: %v\n", len(lost), lost[0].Err)
	}
	return table.Flush()
}
