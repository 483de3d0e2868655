package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/usc-scheduler/usc/test/harness"
)

// plugin runs `kubectl usc` in a test's namespace.
type plugin struct{ *harness.Env }

// printed is what a command left.
type printed struct {
	plugin
	command, stdout, stderr string
	code                    int
}

// start begins a command line, and returns the wait for its end.
func (p plugin) start(stdin, line string) func() printed {
	p.T.Helper()
	var stdout, stderr bytes.Buffer
	command := p.Command(p.T.Context(), "kubectl", slices.Concat([]string{"usc", "-n", p.Namespace}, strings.Fields(p.expand(line)))...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(p.expand(stdin)), &stdout, &stderr
	p.Must(command.Start())
	return func() printed {
		_ = command.Wait() // The exit code says it.
		return printed{p, line, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
	}
}

func (p plugin) expand(text string) string { return strings.ReplaceAll(text, "$NS", p.Namespace) }

func (p plugin) run(line string) printed { return p.start("", line)() }

// check says how the result differs from an exit code, and from texts that it must hold.
func (r printed) check(code int, texts ...string) error {
	all := r.stdout + r.stderr
	for _, text := range texts {
		if !strings.Contains(all, r.expand(text)) {
			return fmt.Errorf("`%s` printed no %q:\n%s", r.command, text, all)
		}
	}
	if r.code != code || strings.Contains(all, "\x1b") {
		return fmt.Errorf("`%s` exited with %d, want %d and no escapes:\n%s", r.command, r.code, code, all)
	}
	return nil
}

func (r printed) gives(code int, texts ...string) printed {
	r.T.Helper()
	r.Must(r.check(code, texts...))
	return r
}

// comesToSay repeats a command until it prints the texts.
func (p plugin) comesToSay(line string, texts ...string) (r printed) {
	p.T.Helper()
	p.Eventually("`"+line+"` has its answer", func() error {
		r = p.run(line)
		return r.check(0, texts...)
	})
	return r
}

func decoded[T any](r printed) (value T) {
	r.T.Helper()
	r.Must(json.Unmarshal([]byte(r.gives(0).stdout), &value))
	return value
}

// paste has a shell run each printed command that begins with prefix.
func (r printed) paste(prefix string) {
	r.T.Helper()
	r.gives(r.code, prefix)
	for line := range strings.Lines(r.stdout) {
		if at := strings.Index(line, prefix); at >= 0 {
			shell := exec.CommandContext(r.T.Context(), "sh", "-c", line[at:])
			shell.Env = r.Command(r.T.Context(), "kubectl").Env
			if output, err := shell.CombinedOutput(); err != nil {
				r.T.Fatalf("%s: %v: %s", line[at:], err, output)
			}
		}
	}
}
