package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// processesIn lists the live processes whose command line mentions a sandbox's directory, and all others in
// their process groups.
func processesIn(e *harness.Env, dir string, groups map[string]bool) []string {
	e.T.Helper()
	output, err := exec.Command("ps", "-A", "-ww", "-o", "pgid=", "-o", "stat=", "-o", "command=").Output()
	e.Must(err)
	var found []string
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, dir) {
			groups[strings.Fields(line)[0]] = true
		}
	}
	for line := range strings.Lines(string(output)) {
		if fields := strings.Fields(line); groups[fields[0]] && !strings.HasPrefix(fields[1], "Z") {
			found = append(found, line)
		}
	}
	return found
}

func TestSandboxLeavesNoProcessWhenKilled(t *testing.T) {
	e := serial(t)
	dir := t.TempDir()
	run := func(verb string, args ...string) string {
		output, err := e.Exec(t.Context(), "", "sandbox", append([]string{verb, "--dir", dir}, args...)...)
		e.Must(err)
		return output
	}
	t.Cleanup(func() { _ = sandbox.Stop(context.WithoutCancel(t.Context()), dir) })
	run("up", "--bare", "--no-usc")
	groups := map[string]bool{}
	before := strings.Join(processesIn(e, dir, groups), "")
	for _, name := range []string{sandbox.Etcd, sandbox.APIServer, sandbox.KubeScheduler} {
		if !strings.Contains(before, name) {
			t.Fatalf("%s is not among:\n%s", name, before)
		}
	}

	content, err := os.ReadFile(filepath.Join(dir, "state", "pid"))
	e.Must(err)
	pid, err := strconv.Atoi(string(content))
	e.Must(err)
	e.Must(syscall.Kill(pid, syscall.SIGKILL))
	e.Eventually("no process is left", func() error { return harness.Equal(strings.Join(processesIn(e, dir, groups), ""), "") })
	e.Must(harness.Equal(run("down"), "No sandbox is running.\n"))
}

func TestSandboxRestartsACrashedComponent(t *testing.T) {
	e := serial(t)
	replica := e.Component(sandbox.Controller).Replicas()[0]
	before := replica.PID()
	replica.Kill()
	e.Must(e.WaitForUSC(t.Context()))
	if after := replica.PID(); after == 0 || after == before {
		t.Errorf("the process id went from %d to %d", before, after)
	}
}
