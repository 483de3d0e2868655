package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/usc-scheduler/usc/test/sandbox/process"
)

const stopGrace = 30 * time.Second

// Component is all replicas of one program.
type Component struct {
	name  string
	group *process.Group
}

// Component returns a program by its name, such as Controller or Istiod.
func (s *Sandbox) Component(name string) Component { return Component{name: name, group: s.group} }

// Replicas returns the program's processes, to act on just one. For USC's, Instance is the pod's name.
func (c Component) Replicas() []*process.Process { return c.group.Named(c.name) }

// Kill crashes every replica with SIGKILL. They restart by themselves.
func (c Component) Kill() {
	for _, replica := range c.Replicas() {
		replica.Kill()
	}
}

// Stop shuts every replica down with SIGTERM, and keeps it down until Start.
func (c Component) Stop() {
	for _, replica := range c.Replicas() {
		replica.Stop(stopGrace)
	}
}

// Start undoes Stop. It doesn't wait for readiness; Sandbox.WaitForUSC does.
func (c Component) Start() error {
	var err error
	for _, replica := range c.Replicas() {
		err = errors.Join(err, replica.Start())
	}
	return err
}

// Addrs returns each replica's loopback address for a port, such as "metrics". USC's ports are named by the chart.
func (c Component) Addrs(port string) []string {
	var addrs []string
	for _, replica := range c.Replicas() {
		addrs = append(addrs, replica.Addrs[port])
	}
	return addrs
}

// Log returns the output of all replicas so far.
func (c Component) Log() string {
	content, _ := os.ReadFile(c.group.LogPath(c.name)) // A program that never ran has none.
	return string(content)
}

// LogTail returns the last n lines of Log that contain text.
func (c Component) LogTail(text string, n int) string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(c.Log())), func(line string) bool { return !strings.Contains(line, text) })
	return strings.Join(lines[max(0, len(lines)-n):], "")
}

// Run starts one more program, such as a peer in a benchmark, and keeps it running until Close.
// Path defaults to bin/NAME. The environment gets the sandbox's proxy, and KUBECONFIG unless spec sets it.
func (s *Sandbox) Run(spec process.Spec) (*process.Process, error) {
	spec.Path = cmp.Or(spec.Path, s.Bin(spec.Name))
	spec.Dir = cmp.Or(spec.Dir, s.path("state"))
	env := []string{"HOME=" + spec.Dir, "KUBECONFIG=" + s.Kubeconfig}
	// The API server's egress selector does the same, and the two don't combine.
	if spec.Name != APIServer && s.options.RealNodeIP == "" {
		env = append(env, "HTTP_PROXY=http://"+s.Proxy, "HTTPS_PROXY=http://"+s.Proxy)
	}
	spec.Env = slices.Concat(env, spec.Env, s.options.Env[spec.Name])
	spec.Args = slices.Concat(spec.Args, s.options.Args[spec.Name])
	return s.group.Run(spec)
}

// Restarts after which waiting for a component is pointless.
const hopelessRestarts = 3

// waitFor polls until check passes. It gives up early if one of the components keeps crashing.
func (s *Sandbox) waitFor(ctx context.Context, check func(context.Context) error, components ...string) error {
	before := map[string]int{}
	for _, name := range components {
		before[name] = s.Component(name).restarts()
	}
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		for _, name := range components {
			if c := s.Component(name); c.restarts()-before[name] >= hopelessRestarts {
				return fmt.Errorf("%s keeps exiting:\n%s", name, c.LogTail("", 15))
			}
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (c Component) restarts() int {
	most := 0
	for _, replica := range c.Replicas() {
		most = max(most, replica.Restarts())
	}
	return most
}
