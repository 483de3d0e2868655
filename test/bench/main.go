// Command bench runs one benchmark, prints its figures beside their targets, and writes them to
// .sandbox/bench/NAME.json. Each benchmark is a file of this package that calls register.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// B is to a benchmark what testing.T is to a test, so harness.New(b, s) works.
type B struct{ *harness.Runner }

// Sandbox starts a sandbox, by default in .sandbox/bench/NAME, that lasts until its Close or the benchmark's end.
func (b *B) Sandbox(options sandbox.Options) *sandbox.Sandbox {
	options.Dir, options.Progress = cmp.Or(options.Dir, "bench/"+b.Name()), os.Stderr
	s, err := sandbox.Start(b.Context(), options)
	b.Must(err)
	b.Cleanup(s.Close)
	return s
}

var benchmarks = map[string]func(*B) []Figure{}

// register adds a benchmark. Call it from init.
func register(name string, run func(*B) []Figure) { benchmarks[name] = run }

// runParts runs every part of a benchmark, or with PART=NAME just one.
func runParts(b *B, parts map[string]func(*B) []Figure) []Figure {
	names := slices.Sorted(maps.Keys(parts))
	if part := os.Getenv("PART"); parts[part] != nil {
		names = []string{part}
	} else if part != "" {
		b.Fatalf("PART=%s is not one of: %s", part, strings.Join(names, ", "))
	}
	var figures []Figure
	for _, name := range names {
		figures = append(figures, parts[name](b)...)
	}
	return figures
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runNamed(ctx, strings.Join(os.Args[1:], " "))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runNamed(ctx context.Context, name string) error {
	benchmark := benchmarks[name]
	if benchmark == nil {
		return fmt.Errorf("usage: make bench B=NAME, where NAME is one of: %s", strings.Join(slices.Sorted(maps.Keys(benchmarks)), ", "))
	}
	var figures []Figure
	if err := harness.Run(ctx, name, func(r *harness.Runner) { figures = benchmark(&B{r}) }); err != nil {
		return err
	}
	return errors.Join(printFigures(os.Stdout, figures), saveFigures(name, figures))
}
