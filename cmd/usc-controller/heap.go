package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// freeMemory is what the runtime may take before it works to stay small.
	freeMemory = 310 << 20
	// leastRoom is the garbage that may gather between collections however small the cluster.
	leastRoom = 48 << 20
)

// boundHeap replaces Go's rule, by which the heap may always double. The heap is mostly the cache: in a small
// cluster that rule collects all through a burst of pods, and in a large one it wastes hundreds of megabytes.
// A fixed limit would instead stall the program in a cluster that outgrows it.
func boundHeap(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var last int64
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(sample)
		if live := int64(sample[0].Value.Uint64()); live != last {
			last = live
			debug.SetGCPercent(int(min(400, max(100, 100*leastRoom/live))))
			debug.SetMemoryLimit(max(freeMemory, live*4/3))
		}
	}, 100*time.Millisecond)
}
