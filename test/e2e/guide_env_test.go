package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/usc-scheduler/usc/test/harness"
)

// Only a whole manifest is applied. Other YAML shows a few fields.
var fenced = regexp.MustCompile("(?ms)^```(?:yaml\n(apiVersion:.*?)|sh\n(.*?))^```$")

// follow applies the manifests and runs the commands under some headings of a page in docs/, in the
// test's namespace instead of shop.
func follow(e *harness.Env, page string, headings ...string) {
	e.T.Helper()
	text, err := os.ReadFile(filepath.Join(e.Root, "docs", page))
	e.Must(err)
	moved := strings.NewReplacer("namespace: shop", "namespace: "+e.Namespace, "-n shop", "-n "+e.Namespace).Replace(string(text))
	for _, heading := range headings {
		_, section, _ := strings.Cut(moved, "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		blocks := fenced.FindAllStringSubmatch(section, -1)
		if len(blocks) == 0 {
			e.T.Fatalf("%s has nothing to follow under %q", page, heading)
		}
		for _, block := range blocks {
			if block[1] != "" {
				e.Apply(block[1])
			} else {
				runScript(e, block[2])
			}
		}
	}
}

func runScript(e *harness.Env, script string) {
	e.T.Helper()
	ctx, cancel := context.WithTimeout(e.T.Context(), harness.Timeout)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c", script)
	shell.Env, shell.Dir, shell.WaitDelay = e.Command(ctx, "kubectl").Env, e.Root, time.Second
	if output, err := shell.CombinedOutput(); err != nil {
		e.T.Fatalf("%s%v: %s", script, err, output)
	}
}
