package harness

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/usc-scheduler/usc/test/sandbox"
)

const (
	builtinKinds = "deployments,replicasets,pods,services,jobs,horizontalpodautoscalers"
	meshKinds    = "virtualservices,destinationrules"
	uscKinds     = "schedulingcontexts,grayreleases"
	dumpedLines  = 40
)

// dump logs an overview of the namespace, and writes its objects in full beside the sandbox's logs.
func (e *Env) dump(ctx context.Context) {
	get := func(args ...string) string {
		output, err := e.Sandbox.Kubectl(ctx, append([]string{"get", "--namespace", e.Namespace}, args...)...)
		if err != nil {
			return output + err.Error() + "\n"
		}
		return output
	}
	var overview, full strings.Builder
	for _, kinds := range []string{uscKinds, meshKinds, builtinKinds} {
		overview.WriteString(get(kinds, "--output=wide") + "\n")
		full.WriteString("---\n" + get(kinds, "--output=yaml"))
	}
	overview.WriteString(get("nodes", "--selector", OwnerLabel+"="+e.Namespace, "--show-labels"))
	events := strings.SplitAfter(get("events", "--sort-by=.metadata.resourceVersion"), "\n")
	e.T.Logf("namespace %s:\n%s\nlast events:\n%s", e.Namespace, &overview, strings.Join(events[max(0, len(events)-dumpedLines):], ""))
	for _, name := range []string{sandbox.Controller, sandbox.Scheduler, "sandbox"} {
		if lines := e.Component(name).LogTail(e.Namespace, dumpedLines); lines != "" {
			e.T.Logf("%s's log:\n%s", name, lines)
		}
	}
	path := filepath.Join(e.Dir, "logs", e.Namespace+".yaml")
	if err := os.WriteFile(path, []byte(full.String()), 0o600); err == nil {
		e.T.Logf("the objects in full: %s", path)
	}
}
