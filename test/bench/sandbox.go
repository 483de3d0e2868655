package main

import (
	"time"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

func init() { register("sandbox", benchSandbox) }

// benchSandbox measures the sandbox itself, which bounds what the other benchmarks can see.
func benchSandbox(b *B) []Figure {
	const pods, calls = 10, 200_000
	began := time.Now()
	s := b.Sandbox(sandbox.Options{})
	start := time.Since(began)

	e := harness.New(b, s)
	e.Node("a")
	e.Deploy("echo", pods)
	client := e.Connect("echo")
	began = time.Now()
	sent := client.Send(b.Context(), calls, load.Spec{})
	return []Figure{
		{Key: "start_s", Value: start.Seconds(), Target: AtMost(30)},
		{Key: "calls_per_s", Value: float64(len(sent)) / time.Since(began).Seconds()},
		{Key: "failed_calls", Value: float64(len(sent.Failed())), Target: AtMost(0)},
	}
}
