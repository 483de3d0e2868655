// Command bench runs one benchmark, prints its figures beside their targets, and writes them to
// .sandbox/bench/NAME.json. Each benchmark is a file of this package that calls register.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

var benchmarks = map[string]func(*B) []Figure{}

// register adds a benchmark. Call it from init.
func register(name string, run func(*B) []Figure) { benchmarks[name] = run }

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
	b := &B{name: name, ctx: ctx}
	figures := b.run(benchmark)
	if b.Failed() {
		return errors.New("the benchmark failed")
	}
	return errors.Join(printFigures(os.Stdout, figures), saveFigures(name, figures))
}
